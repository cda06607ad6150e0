/* A transform that adds a column of constant text to any input, and copies none of the others. */
#include "arrays.h"

#define MAX_VALUE_SIZE 1000

struct label {
    const char *column, *value;
};

static bool label_configure(struct runnel_host *host)
{
    const struct label *label = host->self;

    return strlen(label->value) <= MAX_VALUE_SIZE ||
           host->fail(host, RUNNEL_FATAL, "\"value\" is longer than %d bytes", MAX_VALUE_SIZE);
}

static bool label_plan(struct runnel_host *host, const struct ArrowSchema *input,
                       struct ArrowSchema *output)
{
    const struct label *label = host->self;

    if (find_column(input, label->column) >= 0)
        return host->fail(host, RUNNEL_FATAL, "\"%s\" has a column \"%s\" already", host->input,
                          label->column);

    struct ArrowSchema *columns = make_schema(output, input->n_children + 1);
    for (int64_t i = 0; i < input->n_children; i++)
        columns[i] = *input->children[i];
    columns[input->n_children] = column_of(label->column, "u");
    return true;
}

static bool label_keeps(struct runnel_host *host, const char *column)
{
    const struct label *label = host->self;

    return strcmp(column, label->column) != 0;
}

static void make_labels(struct ArrowArray *column, int64_t rows, const char *value)
{
    size_t size = strlen(value);

    make_texts(column, rows, rows * size);
    for (int64_t row = 0; row < rows; row++)
        set_text(column, row, value, size);
}

static bool label_process(struct runnel_host *host, struct ArrowArray *batch)
{
    const struct label *label = host->self;
    struct ArrowArray output;

    make_batch(&output, batch->length, batch->n_children + 1);
    for (int64_t i = 0; i < output.n_children; i++) {
        if (i < batch->n_children)
            move_array(batch->children[i], output.children[i]);
        else
            make_labels(output.children[i], batch->length, label->value);
    }
    return host->emit(host, &output);
}

static const struct runnel_option options[] = {
    {RUNNEL_OPTION(struct label, column, RUNNEL_TEXT, "the new column"), .fallback = "label"},
    {RUNNEL_OPTION(struct label, value, RUNNEL_TEXT, "the text in each row"), .is_required = true},
    {0},
};

static const struct runnel_extension label_transform = {
    .name = "label",
    .kind = RUNNEL_TRANSFORM,
    .size = sizeof(struct label),
    .options = options,
    .configure = label_configure,
    .plan = label_plan,
    .keeps = label_keeps,
    .process = label_process,
};

RUNNEL_PLUGIN(&label_transform)
