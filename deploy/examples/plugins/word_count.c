/* The SQL function word_count(text), which gives NULL for NULL. */
#include <ctype.h>

#include "arrays.h"

static int64_t count_words(const char *text, size_t size)
{
    int64_t count = 0;

    for (size_t i = 0; i < size; i++)
        count +=
            !isspace((unsigned char)text[i]) && (i == 0 || isspace((unsigned char)text[i - 1]));
    return count;
}

static bool word_count_call(struct runnel_host *host, const struct ArrowArray *arguments,
                            struct ArrowArray *result)
{
    const struct ArrowArray *texts = arguments->children[0];
    int64_t *counts = make_numbers(result, texts->length, sizeof(*counts));

    (void)host;
    for (int64_t row = 0; row < texts->length; row++) {
        size_t size;
        const char *text = text_at(texts, row, &size);

        counts[row] = count_words(text, size);
    }
    if (texts->null_count != 0) {
        size_t size = (texts->length + 7) / 8;

        result->buffers[0] = memcpy(allocate(size, 1), texts->buffers[0], size);
        result->null_count = texts->null_count;
    }
    return true;
}

static const struct runnel_extension word_count_function = {
    .name = "word_count",
    .kind = RUNNEL_FUNCTION,
    .arguments = (const char *const[]){"string", NULL},
    .returns = "int64",
    .call = word_count_call,
};

RUNNEL_PLUGIN(&word_count_function)
