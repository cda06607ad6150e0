#include "worker/plugin/library.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "common/log.h"

#define ENTRY_POINT "runnel_plugin_entry"

#define SIZE_UP_TO(type, member) (offsetof(type, member) + sizeof(__typeof__(((type *)0)->member)))

/* A new member that fitted in padding at the end would not show in the size. */
_Static_assert(sizeof(struct runnel_plugin) == SIZE_UP_TO(struct runnel_plugin, extensions) &&
                   sizeof(struct runnel_extension) == SIZE_UP_TO(struct runnel_extension, close) &&
                   sizeof(struct runnel_option) == SIZE_UP_TO(struct runnel_option, max) &&
                   sizeof(struct runnel_host) == SIZE_UP_TO(struct runnel_host, cancel_fd),
               "name each struct's last member here, and leave no padding after it");

const struct extension *catalog_find(const struct catalog *catalog, enum runnel_kind kind,
                                     const char *name)
{
    for (size_t i = 0; i < catalog->extension_count; i++) {
        const struct extension *extension = catalog->extensions[i];

        if (extension->abi.kind == kind && strcasecmp(extension->abi.name, name) == 0)
            return extension;
    }
    return NULL;
}

static bool check_version(const struct runnel_plugin *plugin, struct error *err)
{
    if (plugin->abi_version != RUNNEL_ABI_VERSION)
        return fail(err, "it was built for ABI version %u, but this Runnel has version %d",
                    plugin->abi_version, RUNNEL_ABI_VERSION) ||
               with_hint(err, "build it with this version's runnel/plugin.h");
    if (plugin->plugin_size > sizeof(struct runnel_plugin) ||
        plugin->extension_size > sizeof(struct runnel_extension) ||
        plugin->option_size > sizeof(struct runnel_option) ||
        plugin->host_size > sizeof(struct runnel_host))
        return fail(err, "it was built for a newer Runnel") || with_hint(err, NEWER_HINT);

    /* Where the structs ended in the first header of this ABI version. */
    if (plugin->plugin_size < SIZE_UP_TO(struct runnel_plugin, extensions) ||
        plugin->extension_size < SIZE_UP_TO(struct runnel_extension, close) ||
        plugin->option_size < SIZE_UP_TO(struct runnel_option, max) ||
        plugin->host_size < SIZE_UP_TO(struct runnel_host, cancel_fd))
        return fail(err, "its structs are smaller than those of ABI version %d",
                    RUNNEL_ABI_VERSION);
    return true;
}

static bool add_extensions(struct catalog *catalog, struct arena *arena, const char *path,
                           const struct runnel_plugin *plugin, struct error *err)
{
    if (!plugin->extensions || !plugin->extensions[0])
        return fail(err, "it offers no extension");
    for (const struct runnel_extension *const *offered = plugin->extensions; *offered; offered++) {
        struct extension *extension = ARENA_NEW(arena, struct extension, 1);
        const struct runnel_extension *abi = &extension->abi;

        extension->library = path;
        if (!extension_import(arena, plugin, *offered, extension, err))
            return false;

        const struct extension *rival = catalog_find(catalog, abi->kind, abi->name);
        if (rival)
            return fail(err, "%s has a %s named \"%s\" too", rival->library, kind_name(abi->kind),
                        abi->name) ||
                   with_hint(err, "remove or rename one of them");
        *ARENA_PUSH(arena, catalog->extensions, catalog->extension_count) = extension;
        log_debug("%s has the %s \"%s\"", path, kind_name(abi->kind), abi->name);
    }
    return true;
}

/* Binds every symbol at once, so that a missing one cannot end the worker in mid-stream. */
static bool open_library(struct catalog *catalog, struct arena *arena, const char *path,
                         struct error *err)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    if (!handle) {
        const char *why = dlerror(), *prefix = arena_printf(arena, "%s: ", path);

        return fail(err, "%s", text_starts_with(why, prefix) ? why + strlen(prefix) : why);
    }
    for (size_t i = 0; i < catalog->handle_count; i++)
        if (catalog->handles[i] == handle) /* under another name, such as a link */
            return true;
    *ARENA_PUSH(arena, catalog->handles, catalog->handle_count) = handle;

    const struct runnel_plugin *(*entry)(void) = dlsym(handle, ENTRY_POINT);
    if (!entry)
        return fail(err, "it does not export " ENTRY_POINT) ||
               with_hint(err, "a plugin defines that with RUNNEL_PLUGIN(); keep any other library "
                              "out of the folder");

    const struct runnel_plugin *plugin = entry();
    if (!plugin)
        return fail(err, ENTRY_POINT " returned NULL");
    return check_version(plugin, err) && add_extensions(catalog, arena, path, plugin, err);
}

/* Without a slash, dlopen() would search the system's folders. */
static bool load_library(struct catalog *catalog, struct arena *arena, const char *path,
                         struct error *err)
{
    path = arena_printf(arena, "%s%s", strchr(path, '/') ? "" : "./", path);
    return open_library(catalog, arena, path, err) ||
           with_context(err, "cannot load the plugin %s", path);
}

/* By name alone, since in a Kubernetes volume each file is a link into `..data`. */
static int is_library(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');

    return entry->d_name[0] != '.' && dot && text_equal(dot, ".so");
}

bool catalog_load(struct catalog *catalog, struct arena *arena, const char *path, struct error *err)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_library, alphasort);
    bool ok = true;

    if (count < 0 && errno == ENOTDIR)
        return load_library(catalog, arena, path, err);
    if (count < 0)
        return fail(err, "cannot load plugins from %s: %s", path, strerror(errno)) ||
               with_hint(err, "plugin.path names shared libraries, or folders of them");
    if (count == 0)
        log_warn("the folder %s has no plugin, which would be named *.so", path);
    for (int i = 0; i < count; i++) {
        ok = ok && load_library(catalog, arena,
                                arena_printf(arena, "%s/%s", path, entries[i]->d_name), err);
        free(entries[i]);
    }
    free(entries);
    return ok;
}
