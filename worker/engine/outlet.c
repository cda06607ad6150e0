#include "worker/engine/outlet.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "worker/engine/tables.h"
#include "worker/engine/task.h"

void outlet_connect(struct outlet *outlet, struct arena *arena, const struct node *reader,
                    size_t input)
{
    size_t at = outlet->edge_count;

    if (spec_is_table(reader->spec)) {
        at = 0;
        while (at < outlet->table_count && !table_awaits(outlet->edges[at].reader, reader))
            at++;
        if (outlet->table_count++ == 0)
            event_init(&outlet->filled);
    }

    struct edge *edge = ARENA_PUSH(arena, outlet->edges, outlet->edge_count);
    for (; edge > &outlet->edges[at]; edge--)
        edge[0] = edge[-1];
    *edge = (struct edge){reader, input};
}

void outlet_destroy(struct outlet *outlet)
{
    if (outlet->table_count > 0)
        event_destroy(&outlet->filled);
}

static bool push(struct outlet *outlet, const struct edge *edge, size_t lane, struct batch *batch,
                 struct error *err)
{
    struct message message = {MESSAGE_BATCH, edge->input, .batch = batch_retain(batch)};
    struct queue *inbox = &edge->reader->lanes[lane]->task->inbox;

    if (queue_offer(inbox, message))
        return true;

    enum activity before = meter_switch(outlet->meter, ACTIVITY_BLOCKED);
    bool ok = queue_push(inbox, message);
    meter_switch(outlet->meter, before);
    return ok || fail(err, "interrupted");
}

static bool deal(struct outlet *outlet, const struct edge *edge, const struct batch *batch,
                 struct error *err)
{
    const struct node *reader = edge->reader;
    size_t rows = batch_rows(batch);
    uint8_t *lanes = xmalloc(rows);
    bool *chosen = xmalloc(rows), ok = true;

    for (size_t row = 0; row < rows; row++)
        lanes[row] = key_hash(&reader->route, batch, row) % reader->lane_count;
    for (size_t lane = 0; ok && lane < reader->lane_count; lane++) {
        if (!memchr(lanes, (int)lane, rows))
            continue;
        for (size_t row = 0; row < rows; row++)
            chosen[row] = lanes[row] == lane;

        struct batch *share = batch_select(batch, chosen);
        ok = push(outlet, edge, lane, share, err);
        batch_release(share);
    }
    free(chosen);
    free(lanes);
    return ok;
}

static bool fill(struct outlet *outlet, const struct node *table, struct batch *batch,
                 struct error *err)
{
    struct event *filled = &outlet->filled;
    struct message message = {MESSAGE_BATCH, .batch = batch_retain(batch), .done = filled};
    const struct event *events[] = {filled, table->cancel};

    event_clear(filled);
    enum activity before = meter_switch(outlet->meter, ACTIVITY_BLOCKED);
    bool ok = queue_push(&table->task->inbox, message) &&
              event_wait_any(events, COUNT_OF(events), NEVER) == filled;
    meter_switch(outlet->meter, before);
    return ok || fail(err, "interrupted");
}

static bool deliver(struct outlet *outlet, struct batch *batch, struct error *err)
{
    if (outlet->is_output)
        meter_output(outlet->meter, batch, 0);
    for (size_t i = 0; i < outlet->table_count; i++)
        if (!fill(outlet, outlet->edges[i].reader, batch, err))
            return false;
    for (size_t i = outlet->table_count; i < outlet->edge_count; i++) {
        const struct edge *edge = &outlet->edges[i];

        if (edge->reader->route.count > 0 ? !deal(outlet, edge, batch, err)
                                          : !push(outlet, edge, 0, batch, err))
            return false;
    }
    return true;
}

bool outlet_send(struct outlet *outlet, struct batch *batch, struct error *err)
{
    if (outlet->held_count == COUNT_OF(outlet->held) && !outlet_release(outlet, err))
        return false;
    if (!outlet->is_holding)
        return deliver(outlet, batch, err);
    outlet->held[outlet->held_count++] = batch_retain(batch);
    return true;
}

bool outlet_send_marker(struct outlet *outlet, struct error *err)
{
    for (size_t i = 0; i < outlet->edge_count; i++) {
        const struct node *reader = outlet->edges[i].reader;

        for (size_t lane = 0; lane < reader->lane_count; lane++)
            if (!queue_push(&reader->lanes[lane]->task->inbox,
                            (struct message){.kind = MESSAGE_MARKER}))
                return fail(err, "interrupted");
    }
    return true;
}

void outlet_hold(struct outlet *outlet)
{
    outlet->is_holding = true;
}

bool outlet_release(struct outlet *outlet, struct error *err)
{
    bool ok = true;

    for (size_t i = 0; ok && i < outlet->held_count; i++)
        ok = deliver(outlet, outlet->held[i], err);
    outlet_drop(outlet);
    return ok;
}

void outlet_drop(struct outlet *outlet)
{
    while (outlet->held_count > 0)
        batch_release(outlet->held[--outlet->held_count]);
    outlet->is_holding = false;
}
