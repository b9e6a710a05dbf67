// ECharts is loaded before our scripts.
declare const echarts: typeof import("echarts");
