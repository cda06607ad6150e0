/*
 * The pinned ncurses cannot use a machine's descriptions by itself. It knows only the folder where
 * it was installed, and would look for x/xterm as 78/xterm in any other.
 */
#include "common/inspect/terminfo.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <termcap.h>

#include "common/buf.h"

#define SYSTEM_FOLDERS "/etc/terminfo:/lib/terminfo:/usr/share/terminfo:/usr/lib/terminfo"

#define MAX_ENTRY_SIZE (32 * KIB)

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

static bool offer(struct str folder, const char *type)
{
    struct buf entry = BUF(MAX_ENTRY_SIZE), hex = BUF(2 * MAX_ENTRY_SIZE + sizeof("hex:"));
    struct error ignored;
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%.*s/%.1s/%s", (int)folder.size, folder.data, type, type);

    bool is_found = folder.size > 0 && buf_add_file(&entry, path, &ignored);
    buf_add_text(&hex, "hex:");
    for (size_t i = 0; i < entry.size; i++)
        buf_printf(&hex, "%02X", (unsigned char)entry.data[i]);
    if (is_found)
        setenv("TERMINFO", buf_text(&hex), 1);
    buf_free(&entry);
    buf_free(&hex);
    return is_found;
}

bool terminfo_prepare(const char *type)
{
    struct buf folders = BUF(16 * KIB);

    buf_printf(&folders, "%s:%s/.terminfo:%s:" SYSTEM_FOLDERS, variable("TERMINFO"),
               variable("HOME"), variable("TERMINFO_DIRS"));
    for (struct str rest = buf_str(&folders), folder; str_split(&rest, ':', &folder);)
        if (offer(folder, type))
            break;
    buf_free(&folders);
    return tgetent(NULL, type) == 1;
}
