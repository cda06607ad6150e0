/*
 * One case, run by the real engine. The pipeline is edited first: its sources give the case's rows,
 * its sinks drop theirs, its endpoints and tables are answered from the case, and a tap is put on
 * each node whose rows are expected.
 *
 * Threads cannot change the outcome. Every node has one lane, and regroups its input into batches
 * so large and patient that it acts only at a marker, where the engine takes its inputs in order.
 * The sources read between the first epoch and the last, so all rows pass at the same marker.
 */
#pragma once

#include "common/http.h"
#include "worker/engine/pipeline.h"
#include "worker/plugin/plugins.h"
#include "worker/trial/suite.h"

/* What is the same for every case. */
struct trial_setup {
    struct doc *config; /* from the settings' files, or NULL */
    const struct plugins *plugins;
};

/* The rows of a source or a dynamic table. */
struct given {
    const struct node_spec *node;
    const char *default_key; /* from an Avro schema */
    struct batch *rows;
    struct batch *keys; /* of a table: the text of each row's key, in the first column */
    bool has_columns;   /* as only a table in Postgres has */
};

struct expectation {
    const struct doc_entry *entry;
    const struct doc *rows, *ignore, *only;
    bool ordered;
    const struct node_spec *tap;

    /* Once the pipeline is planned. */
    const struct node *node;
    bool *is_compared; /* for each column */
    struct batch *wanted;

    struct batch_builder seen; /* the tap's, while it runs */
};

struct run {
    struct pipeline pipeline; /* first, so that a node can find the rest */
    const struct suite *suite;
    const struct trial_case *item;
    struct arena arena;
    struct pipeline_spec spec;
    struct settings settings;

    struct given *given;
    size_t given_count;
    struct expectation *expectations;
    size_t expectation_count;
    struct responder *responders;
    size_t responder_count;

    atomic_bool has_begun;   /* every node is open, so an error is now one that rows have caused */
    atomic_bool has_mistake; /* in the case. It stops the pipeline, but is no expected error */
    struct error mistake;
};

/* Runs a case. Unless it passes, `report` gets some lines that say why. */
bool run_case(const struct trial_setup *setup, const struct suite *suite,
              const struct trial_case *item, struct buf *report);

/* For any thread: makes the error the case's mistake, unless it has one. Yields false. */
bool run_refuse(struct run *run, struct error *err);

/* --- Editing the pipeline (edit.c) --- */

/* Leaves the spec with no secret to look up and nothing to connect to. */
MUST_CHECK bool edit_pipeline(struct run *run, const struct node_type *const *types,
                              struct error *err);

/* --- Sources, sinks and taps (stand_ins.c) --- */

/* `types`, with a stand-in for each source and sink, and the type of taps. */
NEVER_NULL const struct node_type *const *stand_in_types(struct arena *arena,
                                                         const struct node_type *const *types);

extern const struct node_type tap_type;

/* --- Rows that are given (given.c) --- */

/* For a source or a dynamic table, as the user wrote it. */
MUST_CHECK bool given_add(struct run *run, const struct node_spec *node, struct error *err);
const struct given *given_find(const struct run *run, const struct node_spec *node);

/* --- Replies (replies.c) --- */

/* For a handler, or with `node` NULL a function. Returns the URL that it is to post to. */
MUST_CHECK const char *replies_add(struct run *run, const char *name, const struct doc *body,
                                   const struct node_spec *node, struct error *err);

/* Once the pipeline is planned: reads each `when` as the types that it will meet. */
MUST_CHECK bool replies_bind(struct run *run, struct error *err);

/* As `answer` in struct http_stand_in. The context is the run. */
bool replies_answer(void *context, const struct http_request *request,
                    struct http_response *response, struct error *err);

/* --- Rows that are expected (expect.c, diff.c) --- */

/* Puts a tap on `node`. */
MUST_CHECK bool expect_add(struct run *run, const struct doc_entry *entry, struct node_spec *node,
                           struct error *err);

/* Reads the rows as the columns of the tap, which is planned. */
MUST_CHECK bool expect_bind(struct run *run, struct expectation *expectation,
                            const struct node *tap, struct error *err);

/* True if `seen` has the rows that are expected. Otherwise `report` gets the difference. */
bool diff_rows(const struct expectation *expectation, const struct batch *seen, struct buf *report);
