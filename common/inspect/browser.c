#include "common/inspect/browser.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/random.h"

static bool serve(struct browser *browser, struct error *err)
{
    struct inspect_server_config config = {
        .address = "127.0.0.1",
        .token = browser->token,
        .board = browser->board,
        .max_reply_size = MIB,
        .stop = browser->stop,
    };

    snprintf(browser->token, sizeof(browser->token), "%016" PRIx64 "%016" PRIx64, random_u64(),
             random_u64());
    browser->server = inspect_server_start(config, err);
    if (browser->server)
        snprintf(browser->url, sizeof(browser->url), "http://%s:%u/#token=%s", config.address,
                 inspect_server_port(browser->server), browser->token);
    return browser->server != NULL;
}

/* Without a desktop, xdg-open would start a browser that wants the terminal. */
static const char *find_program(void)
{
    const char *chosen = getenv("BROWSER");

    if (chosen && chosen[0])
        return chosen;
    return getenv("DISPLAY") || getenv("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
}

/* A failure goes unreported, since the user is shown the URL either way. */
static void launch(struct browser *browser, const char *program)
{
    char *argv[] = {(char *)program, browser->url, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    if (browser->child > 0)
        waitpid(browser->child, NULL, WNOHANG);
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID); /* so that it outlives Ctrl-C */
    if (posix_spawnp(&browser->child, program, &actions, &attributes, argv, environ) != 0)
        browser->child = 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
}

bool browser_open(struct browser *browser, struct error *err)
{
    const char *program = find_program();

    if (!browser->server && !serve(browser, err))
        return false;
    if (program)
        launch(browser, program);
    return true;
}

void browser_close(struct browser *browser)
{
    inspect_server_join(browser->server);
}
