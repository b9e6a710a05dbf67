/* A site file: the racks, their meters, and the nodes that those feed. docs/site.md has the format.
 *
 * A channel is one thing that a meter measures. "pdu-a" is all that passes through the meter of
 * that name, and "pdu-a/7" is a part of it: an outlet, or whatever else the back end tells apart.
 */
#pragma once

#include "base/fields.h"
#include "site/credentials.h"

struct poller_ops;

struct site_meter {
    const char *name; /* holds no '/' */
    const struct poller_ops *ops;
    const char *address; /* its "host" or "url", for messages; may be NULL */
    void *config;        /* the back end's own */
    const char *rack;    /* of a PDU; else NULL */
    bool is_bmc;
    const char *subsystem; /* NULL if not given */
    struct strlist parts;  /* those that some node or rack names: "7" */
    int64_t interval_ns, timeout_ns;
    struct credentials_source credentials;
};

struct site_node {
    char *name;
    const char *rack;     /* may be NULL */
    int64_t cores;        /* 0 if not given */
    struct strlist feeds; /* the channels whose sum is its wall power; may be empty */
};

struct site_rack {
    const char *name;
    const char *subsystem;  /* "compute" unless given */
    struct strlist feeds;   /* the channels whose sum is its power */
    int64_t unmetered_pdus; /* PDUs that it has and nothing reads, so that `feeds` is not all */
    int64_t servers, cores; /* as given, else those of its nodes; 0 if unknown */
};

/* Starts as {0}. Its text points into `json` and `expanded`, which hold no secret. Meters and racks
 * are in the file's order, and nodes in the natural order of their names. */
struct site {
    json_t *json;     /* the file, without its comments */
    json_t *expanded; /* what defaults, host lists and placeholders made of it */
    char *folder;     /* absolute; its paths are relative to this */
    const char *name;
    const char *cluster;  /* whose nodes these are; NULL for any */
    double pue;           /* NaN if not given as a number */
    char *pue_file;       /* NULL if not given as a file */
    char *price, *carbon; /* as rate_load() takes them; NULL if not given */
    struct site_meter *meters;
    size_t meter_count;
    struct site_rack *racks;
    size_t rack_count;
    struct site_node *nodes;
    size_t node_count;
};

/* Reads no credentials and touches no network. */
MUST_CHECK int site_load(const char *path, struct site *out, struct error *err);
/* The same for a file's contents, to which it takes a reference. */
MUST_CHECK int site_from_json(json_t *json, const char *folder, struct site *out,
                              struct error *err);
void drop_site(struct site *site);
/* NULL if there is none. */
const struct site_node *site_find_node(const struct site *site, const char *name);
