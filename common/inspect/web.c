#include "common/inspect/web.h"

/* The assembler reads the file, so the Makefile has to say that this one depends on it. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"common/inspect/web/" file "\"\n"           \
            ".byte 0\n.popsection");                                                               \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(web_index, "index.html");
EMBED(web_icon, "icon.svg");
EMBED(web_style, "style.css");
EMBED(web_details, "details.js");
EMBED(web_dom, "dom.js");
EMBED(web_format, "format.js");
EMBED(web_graph, "graph.js");
EMBED(web_layout, "layout.js");
EMBED(web_main, "main.js");
EMBED(web_model, "model.js");
EMBED(web_stream, "stream.js");

static const struct {
    const char *path, *content_type, *text;
} files[] = {
    {"/", "text/html; charset=utf-8", web_index},  {"/icon.svg", "image/svg+xml", web_icon},
    {"/style.css", "text/css", web_style},         {"/details.js", "text/javascript", web_details},
    {"/dom.js", "text/javascript", web_dom},       {"/format.js", "text/javascript", web_format},
    {"/graph.js", "text/javascript", web_graph},   {"/layout.js", "text/javascript", web_layout},
    {"/main.js", "text/javascript", web_main},     {"/model.js", "text/javascript", web_model},
    {"/stream.js", "text/javascript", web_stream},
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
