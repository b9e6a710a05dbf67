#include "site/snmp_wire.h"

#include <math.h>

#include "base/quantity.h"
#include "base/text.h"
#include "site/snmp_usm.h"

/* Discovery, then the engine's clock, and one to spare. */
enum { MOST_REPORTS = 3, LARGEST_MESSAGE = 65507 };

struct snmp_peer {
    const struct snmp_config *config;
    const struct credentials *credentials;
    struct snmp_keys *keys;
    netsnmp_session session;
    struct snmp_engine engine;
    long request_id, message_id; /* of the last message */
    int reports;                 /* since the last answer */
    bool answered;               /* since the engine was discovered */
};

static void drop_pdu(netsnmp_pdu **pdu)
{
    if (*pdu)
        snmp_free_pdu(*pdu);
}

static int set_community(netsnmp_session *session, const struct credentials *credentials,
                         struct error *err)
{
    if (!credentials->community || !credentials->community[0]) {
        error_set(err, ERR_INPUT, "it has no credentials for SNMP");
        return error_hint(err, "give it \"credentials\" that hold a \"community\" for v2c, or a "
                               "\"user\", \"password\" and \"privacy_password\" for v3");
    }
    session->community = (u_char *)credentials->community;
    session->community_len = strlen(credentials->community);
    return 0;
}

int snmp_peer_new(const struct snmp_config *config, const struct credentials *credentials,
                  struct snmp_keys *keys, struct snmp_peer **out, struct error *err)
{
    AUTO(drop_memory) struct snmp_peer *peer = xcalloc(1, sizeof *peer);
    netsnmp_session *session = &peer->session;
    bool v3 = config->version == SNMP_BY_CREDENTIALS ? credentials->user != NULL
                                                     : config->version == SNMP_V3;
    *peer = (struct snmp_peer){.config = config, .credentials = credentials, .keys = keys};
    engine_start_library();
    snmp_sess_init(session);
    session->version = v3 ? SNMP_VERSION_3 : SNMP_VERSION_2c;
    session->rcvMsgMaxSize = session->sndMsgMaxSize = LARGEST_MESSAGE;
    session->contextName = (char *)config->context;
    session->contextNameLen = strlen(config->context);
    if (v3 ? engine_set_user(session, config, credentials, err) < 0
           : set_community(session, credentials, err) < 0)
        return -1;
    *out = TAKE(peer);
    return 0;
}

void drop_snmp_peer(struct snmp_peer **peer)
{
    if (*peer)
        snmp_peer_forget(*peer);
    free(TAKE(*peer));
}

void snmp_peer_forget(struct snmp_peer *peer)
{
    engine_forget(&peer->engine);
    peer->reports = 0;
    peer->answered = false;
}

const char *snmp_peer_silence_hint(const struct snmp_peer *peer)
{
    if (peer->session.version != SNMP_VERSION_3)
        return "check that it is up and allows SNMP from this host; a wrong community looks the "
               "same";
    if (peer->engine.user && !peer->answered)
        return "it answered v3's discovery and then fell silent, as after a wrong "
               "privacy_password, \"privacy\" or \"context\"";
    return "check that it is up and allows SNMP v3 from this host";
}

static netsnmp_pdu *make_pdu(const struct snmp_peer *peer, const struct snmp_request *request)
{
    bool probe = peer->session.version == SNMP_VERSION_3 && !peer->engine.user;
    netsnmp_pdu *pdu = snmp_pdu_create(request->walk && !probe ? SNMP_MSG_GETBULK : SNMP_MSG_GET);
    if (!pdu)
        abort();
    pdu->version = peer->session.version;
    pdu->msgMaxSize = LARGEST_MESSAGE;
    pdu->flags |= UCD_MSG_FLAG_EXPECT_RESPONSE;
    if (probe) {
        pdu->securityName = xstrdup("");
        pdu->securityLevel = SNMP_SEC_LEVEL_NOAUTH;
        return pdu;
    }
    if (request->walk) {
        pdu->non_repeaters = 0;
        pdu->max_repetitions = (long)request->count;
    }
    for (size_t i = 0; i < (request->walk ? 1 : request->count); i++) {
        oid arcs[OID_MOST_ARCS];
        for (size_t j = 0; j < request->oids[i].length; j++)
            arcs[j] = request->oids[i].arcs[j];
        snmp_add_null_var(pdu, arcs, request->oids[i].length);
    }
    return pdu;
}

int snmp_encode(struct snmp_peer *peer, const struct snmp_request *request, struct text *packet,
                struct error *err)
{
    AUTO(drop_pdu) netsnmp_pdu *pdu = make_pdu(peer, request);
    size_t room = 2048;
    size_t length = 0;
    AUTO(drop_memory) u_char *bytes = xcalloc(room, 1);
    peer->session.securityEngineID = peer->engine.id;
    peer->session.securityEngineIDLen = peer->engine.user ? peer->engine.id_length : 0;
    engine_lend(&peer->engine);
    int status = snmp_build(&bytes, &room, &length, &peer->session, pdu);
    engine_take_back(&peer->engine, NULL, false);
    if (status != 0 || !length) {
        error_set(err, ERR_SYSTEM, "net-snmp cannot build the request: %s",
                  snmp_api_errstring(peer->session.s_snmp_errno));
        return error_hint(err, "this host's OpenSSL may lack the \"auth\" or \"privacy\" chosen");
    }
    peer->request_id = pdu->reqid;
    peer->message_id = pdu->msgid;
    packet->length = 0;
    /* It is built from the end of the buffer. */
    text_add_bytes(packet, (const char *)bytes + room - length, length);
    return 0;
}

static void copy_oid(const oid *arcs, size_t length, struct snmp_oid *out)
{
    out->length = length < OID_MOST_ARCS ? length : OID_MOST_ARCS;
    for (size_t i = 0; i < out->length; i++)
        out->arcs[i] = (uint32_t)arcs[i];
}

static void read_value(const netsnmp_variable_list *from, struct snmp_value *out)
{
    struct snmp_oid named;
    struct error ignored;
    copy_oid(from->name, from->name_length, &out->oid);
    out->type = VALUE_INTEGER;
    out->number = NAN;
    out->text[0] = '\0';
    switch (from->type) {
    case ASN_INTEGER:
        out->number = (double)*from->val.integer;
        break;
    case ASN_COUNTER:
    case ASN_GAUGE:
    case ASN_TIMETICKS:
        out->type = from->type == ASN_COUNTER ? VALUE_COUNTER32 : VALUE_INTEGER;
        out->number = (uint32_t)*from->val.integer;
        break;
    case ASN_COUNTER64:
        out->number = (double)from->val.counter64->high * 0x1p32 + (double)from->val.counter64->low;
        break;
    case ASN_OPAQUE_FLOAT:
    case ASN_OPAQUE_DOUBLE:
        out->type = VALUE_REAL;
        out->number = from->type == ASN_OPAQUE_FLOAT ? *from->val.floatVal : *from->val.doubleVal;
        break;
    case ASN_OCTET_STR:
        out->type = VALUE_TEXT;
        if (from->val_len)
            snprintf(out->text, sizeof out->text, "%.*s", (int)from->val_len, from->val.string);
        if (parse_number(out->text, &out->number, &ignored) < 0)
            out->number = NAN;
        break;
    case ASN_OBJECT_ID:
        out->type = VALUE_TEXT;
        copy_oid(from->val.objid, from->val_len / sizeof(oid), &named);
        snprintf(out->text, sizeof out->text, "%.127s", snmp_oid_format(&named).text);
        break;
    default:
        out->type = from->type == SNMP_ENDOFMIBVIEW ? VALUE_END : VALUE_ABSENT;
    }
}

static enum snmp_outcome read_response(const netsnmp_pdu *pdu, struct snmp_reply *reply,
                                       struct error *err)
{
    reply->count = 0;
    reply->too_big = pdu->errstat == SNMP_ERR_TOOBIG;
    if (pdu->errstat == SNMP_ERR_AUTHORIZATIONERROR || pdu->errstat == SNMP_ERR_NOACCESS) {
        error_set(err, ERR_DENIED, "it does not let these credentials read");
        return error_hint(err, "give them read access; a v3 user may need a privacy_password");
    }
    if (pdu->errstat && !reply->too_big)
        return error_set(err, ERR_SYSTEM, "it answers with an error: %s",
                         snmp_errstring((int)pdu->errstat));
    for (const netsnmp_variable_list *item = pdu->variables; item && reply->count < SNMP_BATCH;
         item = item->next_variable)
        read_value(item, &reply->values[reply->count++]);
    return SNMP_ANSWERED;
}

static int refusal(const struct snmp_peer *peer, int report, struct error *err)
{
    switch (report) {
    case SNMPERR_AUTHENTICATION_FAILURE:
        error_set(err, ERR_DENIED, "it refuses the password");
        return error_hint(err, "check the password, and that its \"auth\" is %s",
                          snmp_auth_names[peer->config->auth]);
    case SNMPERR_UNKNOWN_USER_NAME:
        error_set(err, ERR_DENIED, "it does not know the user");
        return error_hint(err, "check the user in its credentials");
    case SNMPERR_DECRYPTION_ERR:
        error_set(err, ERR_DENIED, "it cannot decrypt the request");
        return error_hint(err, "check the privacy_password, and that its \"privacy\" is %s",
                          snmp_privacy_names[peer->config->privacy]);
    case SNMPERR_UNSUPPORTED_SEC_LEVEL:
        error_set(err, ERR_DENIED, "it does not offer this user that security level");
        return error_hint(err, "give a password and a privacy_password only if the user has them");
    default:
        return error_set(err, ERR_SYSTEM, "it rejects the request: %s", snmp_api_errstring(report));
    }
}

static enum snmp_outcome read_report(struct snmp_peer *peer, netsnmp_pdu *pdu, struct error *err)
{
    int report = snmpv3_get_report_type(pdu);
    bool discovery = !peer->engine.user || report == SNMPERR_UNKNOWN_ENG_ID;
    if ((!discovery && report != SNMPERR_NOT_IN_TIME_WINDOW) || ++peer->reports > MOST_REPORTS)
        return refusal(peer, report, err);
    if (discovery && engine_adopt(&peer->engine, pdu, &peer->session, peer->config,
                                  peer->credentials, peer->keys, err) < 0)
        return SNMP_FAILED;
    return SNMP_ASK_AGAIN;
}

static bool parse_v2c(netsnmp_pdu *pdu, u_char *bytes, size_t length)
{
    u_char community[COMMUNITY_MAX_LEN];
    size_t community_length = sizeof community;
    u_char *rest = snmp_comstr_parse(bytes, &length, community, &community_length, &pdu->version);
    return rest && pdu->version == SNMP_VERSION_2c && snmp_pdu_parse(pdu, rest, &length) == 0;
}

static bool parse_v3(struct snmp_peer *peer, netsnmp_pdu *pdu, u_char *bytes, size_t length)
{
    bool discovering = !peer->engine.user;
    engine_lend(&peer->engine);
    bool ours = snmpv3_parse(pdu, bytes, &length, NULL, &peer->session) == SNMPERR_SUCCESS &&
                pdu->version == SNMP_VERSION_3 && pdu->msgid == peer->message_id;
    engine_take_back(&peer->engine, pdu,
                     ours && (discovering || pdu->securityLevel != SNMP_SEC_LEVEL_NOAUTH));
    /* Only a report may come with less security than we asked with. */
    return ours && (pdu->command == SNMP_MSG_REPORT ||
                    (!discovering && pdu->securityLevel == peer->session.securityLevel));
}

enum snmp_outcome snmp_decode(struct snmp_peer *peer, unsigned char *bytes, size_t length,
                              struct snmp_reply *reply, struct error *err)
{
    AUTO(drop_pdu) netsnmp_pdu *pdu = xcalloc(1, sizeof *pdu);
    bool v3 = peer->session.version == SNMP_VERSION_3;
    if (v3 ? !parse_v3(peer, pdu, bytes, length) : !parse_v2c(pdu, bytes, length))
        return SNMP_STRAY;
    if (v3 && pdu->command == SNMP_MSG_REPORT)
        return read_report(peer, pdu, err);
    if (pdu->command != SNMP_MSG_RESPONSE || pdu->reqid != peer->request_id)
        return SNMP_STRAY;
    peer->reports = 0;
    peer->answered = true;
    return read_response(pdu, reply, err);
}
