/* The files of the web view, which are in common/inspect/web/ and built into the program. */
#pragma once

#include "common/http_server.h"

#define WEB_MAX_FILE_SIZE (64 * KIB)

/* Makes the reply the file at that path of a URL. False if there is none. */
bool web_serve(const char *path, struct http_reply *reply);
