#include "common/inspect/web.h"

/* The assembler reads the file, so the Makefile has to say that this one depends on it. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"common/inspect/web/" file "\"\n"           \
            ".byte 0\n.popsection");                                                               \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(web_index, "index.html");

static const struct {
    const char *path, *content_type, *text;
} files[] = {
    {"/", "text/html; charset=utf-8", web_index},
};

bool web_serve(const char *path, struct http_reply *reply)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (text_equal(files[i].path, path)) {
            reply->content_type = files[i].content_type;
            reply->body = BUF(WEB_MAX_FILE_SIZE);
            buf_add_text(&reply->body, files[i].text);
            return true;
        }
    }
    return false;
}
