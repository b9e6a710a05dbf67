// TypeScript checks the names that the scripts share, which ESLint cannot see from one file.
import js from "@eslint/js";

export default [{
    files: ["web/**/*.js"],
    languageOptions: { ecmaVersion: 2022, sourceType: "script" },
    rules: {
        ...js.configs.recommended.rules,
        "no-undef": "off",
        "no-unused-vars": ["error", { vars: "local" }],
        "eqeqeq": ["error", "smart"],
        "no-eval": "error",
        "no-new-func": "error",
        "no-var": "error",
        "prefer-const": "error",
        "strict": ["error", "global"],
        "no-restricted-properties": ["error",
            ...["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"].map((property) =>
                ({ property, message: "Text goes in as text: use el()." }))],
    },
}];
