/* A plugin's scalar function, as a backend of SQL's. */
#include "worker/arrow/foreign.h"
#include "worker/formats/type_map.h"
#include "worker/plugin/adapters.h"
#include "worker/plugin/instance.h"
#include "worker/udf/udf.h"

struct function {
    const struct extension *extension; /* the offer's `context` */
    struct instance *instance;
};

static bool function_configure(struct udf *udf, struct error *err)
{
    struct function *function = udf->self;
    struct arena *arena = &udf->node->arena;

    function->instance = arena_alloc(arena, instance_size(function->extension));
    return instance_configure(function->instance, function->extension, udf->node, arena, err);
}

static bool function_plan(struct udf *udf, struct error *err)
{
    const struct function *function = udf->self;

    return instance_call(function->instance, STEP_PREPARE, function->extension->abi.open, err);
}

/* Takes `array` over. */
static bool add_values(struct column *result, struct ArrowArray *array, int64_t rows,
                       struct error *err)
{
    struct ArrowArray values;

    if (!array->release)
        return fail(err, "the plugin gave no result");
    if (!array_import(result->field, array, &values, err))
        return with_context(err, "the plugin gave a malformed result");

    bool ok = values.length == rows || fail(err, "the plugin gave %jd values for %jd rows",
                                            (intmax_t)values.length, (intmax_t)rows);
    if (ok)
        column_add_rows(result, &values, 0, rows);
    values.release(&values);
    return ok;
}

static bool function_call(struct udf *udf, const struct ArrowArray *arguments,
                          struct column *result, struct error *err)
{
    const struct function *function = udf->self;
    struct instance *instance = function->instance;
    struct ArrowArray lent, values = {0};

    array_lend(arguments, &lent);
    bool ok = function->extension->abi.call(instance_enter(instance, STEP_PREPARE), &lent, &values);
    ok = instance_leave(instance, ok, err) && add_values(result, &values, arguments->length, err);
    if (values.release)
        values.release(&values);
    lent.release(&lent);
    return ok;
}

static void function_close(struct udf *udf)
{
    const struct function *function = udf->self;

    if (function->instance)
        instance_close(function->instance);
}

static bool parse_signature(struct arena *arena, const struct runnel_extension *abi,
                            struct udf_offer *offer, struct error *err)
{
    offer->arguments = (struct field){.name = "", .type = TYPE_STRUCT};
    for (size_t i = 0; abi->arguments && abi->arguments[i]; i++) {
        struct field *argument =
            field_add(arena, &offer->arguments, arena_printf(arena, "arg%zu", i), TYPE_UTF8);

        if (!type_parse_doc(doc_string(arena, abi->arguments[i]), argument, err))
            return with_context(err, "argument %zu", i + 1);
    }
    offer->result = (struct field){.name = "result", .nullable = true};
    return type_parse_doc(doc_string(arena, abi->returns), &offer->result, err) ||
           with_context(err, "returns");
}

bool plugin_offer_function(struct arena *arena, const struct extension *extension,
                           struct error *err)
{
    const struct runnel_extension *abi = &extension->abi;
    struct udf_type *type = ARENA_NEW(arena, struct udf_type, 1);
    struct udf_offer *offer = ARENA_NEW(arena, struct udf_offer, 1);

    *type = (struct udf_type){
        .name = "plugin",
        .size = sizeof(struct function),
        .is_volatile = abi->is_volatile,
        .configure = function_configure,
        .plan = function_plan,
        .call = function_call,
        .close = function_close,
    };
    *offer = (struct udf_offer){abi->name, type, .context = extension};
    if (!parse_signature(arena, abi, offer, err))
        return false;
    udf_offer(offer);
    return true;
}
