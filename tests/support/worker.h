/*
 * Runs the worker of this build as a user would. Its working directory is the test's folder, so
 * its default state file and config file are the test's own.
 */
#pragma once

#include "tests/support/process.h"
#include "tests/support/services.h"

/* A path in the folder of this build. */
NEVER_NULL const char *built(const char *path);
NEVER_NULL const char *runnel_path(void);

#define runnel(...) runnel_start((const char *const[]){__VA_ARGS__, NULL})
NEVER_NULL struct process *runnel_start(const char *const *arguments);

/* Writes pipeline.yaml and starts it. */
NEVER_NULL struct process *start_pipeline(const char *yaml);

/* Starts it, waits for it to succeed, and yields its stdout. */
#define run_pipeline(yaml) process_out(assert_exit(start_pipeline(yaml), EXIT_DONE))

/* Sets RUNNEL__`name` for the workers to come. NULL unsets it. */
void configure(const char *name, const char *value);

/* Ends those workers once a sink has this many rows; 0 lets them run on. */
void stop_after(int64_t rows);

/* Points the Postgres sink and the state store at the test's database; an epoch lasts a second. */
void use_postgres(void);

/* The next offset that the state store has for the source "events" and the test's topic, or -1. */
int64_t stored_offset(int partition);

/* JSON with ' for ", which spares a test the backslashes. */
NEVER_NULL const char *json(const char *text);

/* The lines {"id":FIRST} to {"id":LAST}, and the same as a print sink writes them. */
NEVER_NULL const char *id_rows(int first, int last);
NEVER_NULL const char *printed_ids(int first, int last);

size_t count_of(const char *text, const char *part);
