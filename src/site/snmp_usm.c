#include "site/snmp_usm.h"

#include <net-snmp/library/lcd_time.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/text.h"

/* RFC 3414. */
enum { SHORTEST_PASSWORD = 8, LONGEST_USER = 32 };

struct master_key {
    char *password;
    const oid *protocol;
    u_char bytes[USM_AUTH_KU_LEN];
    size_t length;
};

void drop_snmp_keys(struct snmp_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        explicit_bzero(keys->items[i].password, strlen(keys->items[i].password));
        explicit_bzero(keys->items[i].bytes, sizeof keys->items[i].bytes);
        free(keys->items[i].password);
    }
    free(keys->items);
    *keys = (struct snmp_keys){0};
}

/* What init_snmp() does, less all that touches a file. */
static void start_library(void)
{
    netsnmp_session session;
    netsnmp_register_loghandler(NETSNMP_LOGHANDLER_NONE, LOG_DEBUG);
    netsnmp_ds_set_string(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_APPTYPE, "rackdyno");
    snmp_sess_init(&session);
    sc_init();
    init_usm();
    /* The library needs an ID of its own. It is never sent, and making one would ask the DNS. */
    static const u_char own_id[] = "\x80\x00\x1f\x88\x04rackdyno";
    set_exact_engineID(own_id, sizeof own_id - 1);
    /* Seeds the salts of encryption, and makes the nameless user of discovery. */
    snmp_call_callbacks(SNMP_CALLBACK_LIBRARY, SNMP_CALLBACK_POST_PREMIB_READ_CONFIG, NULL);
}

void engine_start_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
}

/* The library wants both, whatever the security level. */
static int set_protocols(netsnmp_session *session, const struct snmp_config *config,
                         struct error *err)
{
    static const int auths[] = {NETSNMP_USMAUTH_HMACSHA1,      NETSNMP_USMAUTH_HMAC128SHA224,
                                NETSNMP_USMAUTH_HMAC192SHA256, NETSNMP_USMAUTH_HMAC256SHA384,
                                NETSNMP_USMAUTH_HMAC384SHA512, NETSNMP_USMAUTH_HMACMD5};
    static const int privacies[] = {USM_CREATE_USER_PRIV_AES, USM_CREATE_USER_PRIV_AES192,
                                    USM_CREATE_USER_PRIV_AES256, USM_CREATE_USER_PRIV_DES};
    session->securityAuthProto =
        sc_get_auth_oid(auths[config->auth], &session->securityAuthProtoLen);
    session->securityPrivProto =
        sc_get_priv_oid(privacies[config->privacy], &session->securityPrivProtoLen);
    if (session->securityAuthProto && session->securityPrivProto)
        return 0;
    bool has_auth = session->securityAuthProto;
    error_set(err, ERR_INPUT, "the net-snmp of this rackdyno was built without %s",
              has_auth ? snmp_privacy_names[config->privacy] : snmp_auth_names[config->auth]);
    return error_hint(err,
                      "choose another \"%s\", here and on the device; or record with the .deb, or "
                      "with a build on the system's libraries",
                      has_auth ? "privacy" : "auth");
}

int engine_set_user(netsnmp_session *session, const struct snmp_config *config,
                    const struct credentials *credentials, struct error *err)
{
    const char *password = credentials->password;
    const char *privacy = credentials->privacy_password;
    if (!credentials->user || !credentials->user[0] || strlen(credentials->user) > LONGEST_USER ||
        (privacy && !password)) {
        error_set(err, ERR_INPUT, "its credentials do not suit SNMP v3");
        return error_hint(err, "give a \"user\" of up to 32 bytes, its \"password\" and, for "
                               "encryption, its \"privacy_password\"");
    }
    if ((password && strlen(password) < SHORTEST_PASSWORD) ||
        (privacy && strlen(privacy) < SHORTEST_PASSWORD)) {
        error_set(err, ERR_INPUT, "a password in its credentials is too short for SNMP v3");
        return error_hint(err, "they have at least %d characters", SHORTEST_PASSWORD);
    }
    session->securityModel = SNMP_SEC_MODEL_USM;
    session->securityName = credentials->user;
    session->securityNameLen = strlen(credentials->user);
    session->securityLevel = privacy    ? SNMP_SEC_LEVEL_AUTHPRIV
                             : password ? SNMP_SEC_LEVEL_AUTHNOPRIV
                                        : SNMP_SEC_LEVEL_NOAUTH;
    session->isAuthoritative = SNMP_SESS_NONAUTHORITATIVE;
    return set_protocols(session, config, err);
}

static bool make_key(struct snmp_keys *keys, const netsnmp_session *session, const char *password,
                     u_char *out, size_t *length)
{
    struct master_key *key = NULL;
    if (!password)
        return true;
    for (size_t i = 0; i < keys->count; i++)
        if (keys->items[i].protocol == session->securityAuthProto &&
            str_equal(keys->items[i].password, password))
            key = &keys->items[i];
    if (!key) {
        key = APPEND(keys->items, keys->count);
        *key = (struct master_key){xstrdup(password), session->securityAuthProto,
                                   .length = sizeof key->bytes};
        if (generate_Ku(key->protocol, (u_int)session->securityAuthProtoLen,
                        (const u_char *)password, strlen(password), key->bytes,
                        &key->length) != SNMPERR_SUCCESS)
            key->length = 0;
    }
    memcpy(out, key->bytes, key->length);
    *length = key->length;
    return key->length > 0;
}

static bool set_keys(netsnmp_session *session, const struct credentials *credentials,
                     struct snmp_keys *keys)
{
    return make_key(keys, session, credentials->password, session->securityAuthKey,
                    &session->securityAuthKeyLen) &&
           make_key(keys, session, credentials->privacy_password, session->securityPrivKey,
                    &session->securityPrivKeyLen);
}

int engine_adopt(struct snmp_engine *engine, const netsnmp_pdu *report,
                 const netsnmp_session *session, const struct snmp_config *config,
                 const struct credentials *credentials, struct snmp_keys *keys, struct error *err)
{
    size_t length = report->securityEngineIDLen;
    usm_free_user(TAKE(engine->user));
    if (!length || length > sizeof engine->id)
        return error_set(err, ERR_SYSTEM, "it gives no valid SNMP v3 engine ID");
    memcpy(engine->id, report->securityEngineID, length);
    engine->id_length = length;

    netsnmp_session keyed = *session;
    keyed.securityEngineID = engine->id;
    keyed.securityEngineIDLen = length;
    if (set_keys(&keyed, credentials, keys) &&
        usm_create_user_from_session(&keyed) == SNMPERR_SUCCESS)
        engine->user = usm_get_user(engine->id, length, session->securityName);
    explicit_bzero(&keyed, sizeof keyed);
    if (engine->user) {
        usm_remove_user(engine->user);
        return 0;
    }
    error_set(err, ERR_INPUT, "this host's net-snmp cannot make keys for %s and %s",
              snmp_auth_names[config->auth], snmp_privacy_names[config->privacy]);
    return error_hint(err, "choose another \"auth\" or \"privacy\", here and on the device");
}

void engine_forget(struct snmp_engine *engine)
{
    usm_free_user(engine->user);
    *engine = (struct snmp_engine){0};
}

void engine_lend(const struct snmp_engine *engine)
{
    if (!engine->user)
        return;
    int64_t since_s = (clock_mono_ns() - engine->heard_mono_ns) / NS_PER_S;
    usm_add_user(engine->user);
    set_enginetime(engine->id, (u_int)engine->id_length, engine->boots,
                   engine->time_s + (u_int)since_s, TRUE);
}

void engine_take_back(struct snmp_engine *engine, const netsnmp_pdu *heard, bool authentic)
{
    u_char *other = heard && heard->securityEngineIDLen ? heard->securityEngineID : NULL;
    if (other && authentic &&
        get_enginetime(other, (u_int)heard->securityEngineIDLen, &engine->boots, &engine->time_s,
                       FALSE) == SNMPERR_SUCCESS)
        engine->heard_mono_ns = clock_mono_ns();
    if (other)
        free_enginetime(other, heard->securityEngineIDLen);
    if (!engine->user)
        return;
    usm_remove_user(engine->user);
    free_enginetime(engine->id, engine->id_length);
}
