/* Our arrays, for a consumer that may move or release each part of them by itself. */
#include "worker/arrow/foreign.h"

#include "common/alloc.h"

struct view {
    struct batch *owner; /* or NULL */
    struct ArrowArray *children[];
};

static void release_view(struct ArrowArray *array)
{
    struct view *view = array->private_data;

    for (int64_t i = 0; i < array->n_children; i++) {
        if (view->children[i]->release)
            view->children[i]->release(view->children[i]);
        free(view->children[i]);
    }
    batch_release(view->owner);
    free(view);
    array->release = NULL;
}

static void make_view(struct batch *owner, const struct ArrowArray *array, struct ArrowArray *out)
{
    struct view *view = xmalloc(sizeof(*view) + array->n_children * sizeof(struct ArrowArray *));

    view->owner = owner ? batch_retain(owner) : NULL;
    for (int64_t i = 0; i < array->n_children; i++) {
        view->children[i] = xmalloc(sizeof(*out));
        make_view(owner, array->children[i], view->children[i]);
    }
    *out = *array;
    out->children = view->children;
    out->release = release_view;
    out->private_data = view;
}

void batch_export(struct batch *batch, struct ArrowArray *out)
{
    make_view(batch, &batch->array, out);
}

void array_lend(const struct ArrowArray *array, struct ArrowArray *out)
{
    make_view(NULL, array, out);
}
