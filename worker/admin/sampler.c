#include "worker/admin/sampler.h"

#include <inttypes.h>
#include <pthread.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/json.h"
#include "worker/formats/json_encode.h"

#define CUT_VALUE_SIZE KIB /* what a row that is too large keeps of each value */
#define ELLIPSIS       "\xe2\x80\xa6"

struct period {
    _Atomic int64_t ends_at, rows_left;
};

struct sampler {
    struct board *board;
    const char *worker;
    struct inspect_settings budget;

    pthread_mutex_t lock; /* guards changes to the rest, and keeps messages in the order of `seq` */
    int64_t seq;
    struct period periods[];
};

struct sampler *sampler_new(struct board *board, const char *worker, size_t node_count,
                            struct inspect_settings budget)
{
    struct sampler *sampler = xcalloc(1, sizeof(*sampler) + node_count * sizeof(struct period));

    *sampler = (struct sampler){board, worker, .budget = budget};
    pthread_mutex_init(&sampler->lock, NULL);
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

/* --- A row's JSON --- */

static void write_cut_text(struct buf *out, struct str text)
{
    struct buf cut = BUF(2 * CUT_VALUE_SIZE);
    size_t size = CUT_VALUE_SIZE;

    while (size > 0 && (text.data[size] & 0xc0) == 0x80)
        size--;
    buf_add(&cut, text.data, size);
    buf_printf(&cut, ELLIPSIS " (%zu bytes)", text.size);
    json_write_string(out, buf_str(&cut));
    buf_free(&cut);
}

static void write_cut_value(struct buf *out, const struct field *field,
                            const struct ArrowArray *array, size_t row)
{
    if (field->type == TYPE_UTF8 && !array_is_null(array, row)) {
        struct str text = array_str(array, row);

        (text.size > CUT_VALUE_SIZE ? write_cut_text : json_write_string)(out, text);
        return;
    }

    struct buf value = BUF(CUT_VALUE_SIZE);
    json_encode(&value, field, array, row);
    if (value.overflowed)
        buf_printf(out, "\"" ELLIPSIS " (a large %s)\"", field_type_name(field).text);
    else
        buf_add(out, value.data, value.size);
    buf_free(&value);
}

/* Columns that do not fit even so are left out, but never the op. */
static void write_cut_row(struct buf *out, const struct batch *batch, size_t row)
{
    struct buf member = BUF(SAMPLE_MAX_SIZE);
    const size_t room = SAMPLE_MAX_SIZE - sizeof("\"" OP_COLUMN "\":\"i\"}");

    buf_add_char(out, '{');
    for (size_t i = 0; i < batch->schema->child_count; i++) {
        const struct field *field = &batch->schema->children[i];

        if (text_equal(field->name, OP_COLUMN))
            continue;
        buf_clear(&member);
        json_write_string(&member, str_from(field->name));
        buf_add_char(&member, ':');
        write_cut_value(&member, field, batch_column(batch, i), row);
        buf_add_char(&member, ',');
        if (!member.overflowed && out->size + member.size <= room)
            buf_add(out, member.data, member.size);
    }
    buf_printf(out, "\"" OP_COLUMN "\":\"%c\"}", batch->ops[row]);
    buf_free(&member);
}

/* --- Posting --- */

static void post_row(struct sampler *sampler, const char *node, const struct batch *batch,
                     size_t row)
{
    struct buf data = BUF(SAMPLE_MAX_SIZE), message = BUF(BOARD_MAX_MESSAGE_SIZE);

    json_encode(&data, batch->schema, &batch->array, row);
    bool is_cut = data.overflowed;
    if (is_cut) {
        buf_clear(&data);
        write_cut_row(&data, batch, row);
    }
    buf_add_text(&message, "{\"type\":\"row\",\"worker\":");
    json_write_string(&message, str_from(sampler->worker));
    buf_add_text(&message, ",\"node\":");
    json_write_string(&message, str_from(node));

    pthread_mutex_lock(&sampler->lock);
    buf_printf(&message, ",\"seq\":%" PRId64 ",\"time\":%" PRId64 "%s,\"data\":%s}", ++sampler->seq,
               clock_wall(), is_cut ? ",\"cut\":true" : "", buf_text(&data));
    board_post(sampler->board, buf_str(&message));
    pthread_mutex_unlock(&sampler->lock);
    buf_free(&data);
    buf_free(&message);
}

/* How many of `wanted` rows the node may still show. */
static int64_t spend(struct sampler *sampler, struct period *period, int64_t wanted)
{
    int64_t now = clock_now();

    if (period->rows_left == 0 && now < period->ends_at)
        return 0;
    pthread_mutex_lock(&sampler->lock);
    if (now >= period->ends_at) {
        period->ends_at = now + sampler->budget.refresh_in_secs * 1000;
        period->rows_left = sampler->budget.records_per_topology_node;
    }
    int64_t granted = MIN(wanted, period->rows_left);
    period->rows_left -= granted;
    pthread_mutex_unlock(&sampler->lock);
    return granted;
}

void sampler_offer(struct sampler *sampler, const struct node_spec *node, const struct batch *batch)
{
    size_t rows = spend(sampler, &sampler->periods[node->index], (int64_t)batch_rows(batch));

    for (size_t row = 0; row < rows; row++)
        post_row(sampler, node->name, batch, row);
}
