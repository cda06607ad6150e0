#include "tests/unit/worker_scripts.h"

#include "tests/support/worker.h"

struct script_options *options_for(enum script_language language, const char *text)
{
    struct script_options *options = ARENA_NEW(test_arena(), struct script_options, 1);

    *options = (struct script_options){doc_string(test_arena(), text), language, {5000, 128, 1024}};
    return options;
}

struct script *start_isolated(const struct script_options *options, const struct field *input,
                              const struct field *output, struct error *err)
{
    static const struct event never; /* polling it is when ThreadSanitizer lets a tick through */

    return script_new((struct script_setup){options, "n", NULL, &never, input, output}, err);
}

const char *map_rows(const struct script_options *options, const struct field *output,
                     struct batch *batch)
{
    struct buf *problems = test_buf();
    struct batch_builder rows;
    struct error err;
    struct script *script = start_isolated(options, batch->schema, output, &err);

    if (!script) {
        ck_assert_int_eq(err.class, ERROR_FATAL);
        buf_printf(problems, "at start: %s\n", error_format(&err).text);
    }
    batch_builder_init(&rows, output, SIZE_MAX);
    for (size_t row = 0; script && row < batch_rows(batch); row++) {
        if (script_map_row(script, batch, row, &rows, &err))
            continue;
        ck_assert_int_eq(err.class, ERROR_BAD_ROW);
        buf_printf(problems, "%s\n", error_format(&err).text);
    }
    script_free(script);
    batch_release(batch);

    const char *text = test_printf("%s%s", rows_finish(&rows), buf_text(problems));
    batch_builder_destroy(&rows);
    return text;
}

const char *map_ids(const struct script_options *options, int count)
{
    const struct field *schema = rows_schema("{id: int64}");

    return map_rows(options, schema, rows_parse(schema, id_rows(1, count)));
}
