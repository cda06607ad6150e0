#include "common/inspect/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/doc.h"
#include "common/json.h"

#define MAX_ENTRY_SIZE (16 * KIB)

static const char *folder_path(struct arena *arena)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR"), *temporary = getenv("TMPDIR");

    if (runtime && runtime[0])
        return arena_printf(arena, "%s/runnel", runtime);
    return arena_printf(arena, "%s/runnel-%u", temporary && temporary[0] ? temporary : "/tmp",
                        (unsigned)geteuid());
}

/* In /tmp anyone may have made the folder first, to point us at a server of theirs. */
static bool is_private(const char *folder)
{
    struct stat status;

    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/* --- Finding workers --- */

static bool read_entry(struct arena *arena, const char *path, struct local_worker *worker)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct buf text = BUF(MAX_ENTRY_SIZE);
    const struct doc *entry = NULL;
    struct error err;

    if (fd < 0)
        return false;
    if (flock(fd, LOCK_SH | LOCK_NB) == 0)
        unlink(path);
    else if (buf_add_file(&text, path, &err))
        entry = doc_parse_json(arena, str_from(arena_strdup(arena, buf_text(&text))), &err);
    close(fd);
    buf_free(&text);
    worker->application_id = doc_get_text(entry, "application_id");
    worker->url = doc_get_text(entry, "url");
    worker->file = doc_get_text(entry, "file");
    return worker->application_id && worker->url && worker->file &&
           doc_get_int(entry, "pid", &worker->pid);
}

static int by_pid(const void *a, const void *b)
{
    const struct local_worker *first = a, *second = b;

    return (first->pid > second->pid) - (first->pid < second->pid);
}

size_t local_workers(struct arena *arena, struct local_worker **workers)
{
    const char *folder = folder_path(arena);
    DIR *listing = is_private(folder) ? opendir(folder) : NULL;
    size_t count = 0;

    *workers = NULL;
    if (!listing)
        return 0;
    for (const struct dirent *file; (file = readdir(listing));) {
        struct local_worker worker;

        if (file->d_name[0] != '.' &&
            read_entry(arena, arena_printf(arena, "%s/%s", folder, file->d_name), &worker))
            *ARENA_PUSH(arena, *workers, count) = worker;
    }
    closedir(listing);
    if (count > 1)
        qsort(*workers, count, sizeof(**workers), by_pid);
    return count;
}

/* --- Being found --- */

static bool write_entry(int fd, struct local_worker worker)
{
    struct buf text = BUF(MAX_ENTRY_SIZE);
    const char *file = worker.file ? worker.file : "";
    char path[PATH_MAX];

    buf_add_text(&text, "{\"application_id\":");
    json_write_string(&text, str_from(worker.application_id));
    buf_add_text(&text, ",\"url\":");
    json_write_string(&text, str_from(worker.url));
    buf_add_text(&text, ",\"file\":");
    json_write_string(&text, str_from(realpath(file, path) ? path : file));
    buf_printf(&text, ",\"pid\":%" PRId64 "}\n", worker.pid);

    bool ok = write(fd, text.data, text.size) == (ssize_t)text.size;
    buf_free(&text);
    return ok;
}

/* The file is hidden until it is locked and whole. */
static bool add_entry(struct local_entry *entry, struct arena *arena, struct local_worker worker,
                      struct error *err)
{
    const char *folder = folder_path(arena);
    char *hidden = arena_printf(arena, "%s/.%" PRId64 "-XXXXXX", folder, worker.pid);

    if (mkdir(folder, S_IRWXU) != 0 && errno != EEXIST)
        return fail(err, "cannot make %s: %s", folder, strerror(errno));
    if (!is_private(folder))
        return fail(err, "%s is not this user's own folder", folder);

    int fd = mkostemp(hidden, O_CLOEXEC);
    if (fd < 0)
        return fail(err, "cannot write in %s: %s", folder, strerror(errno));

    const char *path = arena_printf(arena, "%s/%s", folder, strrchr(hidden, '/') + 2);
    if (flock(fd, LOCK_EX) != 0 || !write_entry(fd, worker) || rename(hidden, path) != 0) {
        error_set(err, ERROR_FATAL, "cannot write %s: %s", path, strerror(errno));
        unlink(hidden);
        close(fd);
        return false;
    }
    entry->fd = fd;
    text_copy(entry->path, sizeof(entry->path), path);
    return true;
}

bool local_announce(struct local_entry *entry, struct local_worker worker, struct error *err)
{
    struct arena arena = {0};
    struct local_worker *others;

    local_workers(&arena, &others); /* for the sweeping, in case no one ever inspects */
    bool ok = add_entry(entry, &arena, worker, err);
    arena_free(&arena);
    return ok;
}

void local_withdraw(struct local_entry *entry)
{
    if (!entry->path[0])
        return;
    unlink(entry->path);
    close(entry->fd);
    entry->path[0] = '\0';
}
