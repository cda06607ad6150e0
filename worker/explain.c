#include "worker/explain.h"

#include "common/alloc.h"

#define EXPLANATION_MAX_BYTES (256 * MIB)

/* Names come from other people's data, and go to a terminal. */
static void add_name(struct buf *out, const char *name)
{
    char *copy = xcheck(strdup(name));

    text_make_printable(copy);
    buf_add_text(out, copy);
    free(copy);
}

static size_t width_of(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static void add_title(struct buf *out, const struct node *node)
{
    add_name(out, node->name);
    if (node->spec->origin)
        return;
    buf_printf(out, " (%s %s", node->type->name,
               node->type->is_side_output ? "side output" : role_names[node->type->role]);
    if (node->lane_count > 1 && node->input_count > 0 && node->route.count == 0)
        buf_printf(out, ", 1 of %zu lanes in use", node->lane_count);
    else if (node->lane_count > 1)
        buf_printf(out, ", %zu lanes", node->lane_count);
    buf_add_char(out, ')');
}

/* --- The graph --- */

struct drawing {
    const struct pipeline *pipeline;
    struct buf *out;
    struct buf margin;
    bool *is_drawn; /* by the spec's index */
};

/* The position of the first reader of `node` from position `from` on, or the count of nodes. */
static size_t next_reader(const struct pipeline *pipeline, const struct node *node, size_t from)
{
    for (; from < pipeline->node_count; from++) {
        const struct node *reader = pipeline->nodes[from];

        for (size_t i = 0; reader->lane == 0 && i < reader->input_count; i++)
            if (reader->inputs[i] == node)
                return from;
    }
    return from;
}

static void draw(struct drawing *drawing, const struct node *node)
{
    const struct pipeline *pipeline = drawing->pipeline;
    size_t margin = drawing->margin.size;

    if (drawing->is_drawn[node->spec->index]) {
        add_name(drawing->out, node->name);
        buf_add_text(drawing->out, " (see above)\n");
        return;
    }
    drawing->is_drawn[node->spec->index] = true;
    add_title(drawing->out, node);
    buf_add_char(drawing->out, '\n');
    for (size_t at = next_reader(pipeline, node, 0), next; at < pipeline->node_count; at = next) {
        next = next_reader(pipeline, node, at + 1);
        bool is_last = next == pipeline->node_count;

        buf_printf(drawing->out, "%s%s", buf_text(&drawing->margin), is_last ? "└─ " : "├─ ");
        buf_add_text(&drawing->margin, is_last ? "   " : "│  ");
        draw(drawing, pipeline->nodes[at]);
        drawing->margin.size = margin;
    }
}

static void add_graph(struct buf *out, const struct pipeline *pipeline)
{
    struct drawing drawing = {pipeline, out, BUF(MIB), xcalloc(pipeline->node_count, sizeof(bool))};

    for (size_t i = 0; i < pipeline->node_count; i++)
        if (pipeline->nodes[i]->lane == 0 && pipeline->nodes[i]->input_count == 0)
            draw(&drawing, pipeline->nodes[i]);
    buf_free(&drawing.margin);
    free(drawing.is_drawn);
}

/* --- Schemas --- */

/* A map's keys and values are shown without the struct that holds them. */
static const struct field *members_of(const struct field *field)
{
    return field->type == TYPE_MAP ? field->children : field;
}

struct widths {
    size_t name, type;
};

static void measure(const struct field *parent, size_t indent, struct widths *widths)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *field = &parent->children[i];

        widths->name = MAX(widths->name, indent + width_of(field->name));
        widths->type = MAX(widths->type, strlen(field_type_name(field).text));
        measure(members_of(field), indent + 2, widths);
    }
}

static void add_fields(struct buf *out, const struct field *parent, size_t indent,
                       struct widths widths)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *field = &parent->children[i];

        buf_printf(out, "%*s", (int)indent, "");
        add_name(out, field->name);
        buf_printf(out, "%*s  %-*s%s\n", (int)(widths.name - indent - width_of(field->name)), "",
                   field->nullable ? 0 : (int)widths.type, field_type_name(field).text,
                   field->nullable ? "" : "  not null");
        add_fields(out, members_of(field), indent + 2, widths);
    }
}

static void add_node(struct buf *out, const struct node *node)
{
    struct widths widths = {0};

    buf_add_char(out, '\n');
    add_title(out, node);
    for (size_t i = 0; i < node->input_count; i++) {
        buf_add_text(out, i ? ", " : "\n  from: ");
        add_name(out, node->inputs[i]->name);
    }
    buf_add_text(out, node->key.count ? "\n  key: " : "\n  no key");
    for (size_t i = 0; i < node->key.count; i++) {
        buf_add_text(out, i ? ", " : "");
        add_name(out, node->schema->children[node->key.columns[i]].name);
    }
    if (node->type->role == ROLE_SINK) {
        buf_add_text(out, "\n  columns: those of its input\n");
        return;
    }
    buf_add_text(out, "\n  columns:\n");
    measure(node->schema, 4, &widths);
    add_fields(out, node->schema, 4, widths);
}

void explain(const struct pipeline *pipeline, FILE *out)
{
    struct buf text = BUF(EXPLANATION_MAX_BYTES);

    add_graph(&text, pipeline);
    for (size_t i = 0; i < pipeline->node_count; i++)
        if (pipeline->nodes[i]->lane == 0 && !spec_is_table(pipeline->nodes[i]->spec))
            add_node(&text, pipeline->nodes[i]);
    fputs(buf_text(&text), out);
    buf_free(&text);
}
