#include "common/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/json.h"

#define MAX_MESSAGE (4 * KIB)

#define ERASE_LINE "\r\033[K"
#define WRAP_OFF   "\033[?7l"
#define WRAP_ON    "\033[?7h"

static const char *const level_names[] = {"DEBUG", "INFO", "WARN", "ERROR"};

static struct {
    enum log_format format;
    enum log_level level;
    bool has_status;

    pthread_mutex_t lock; /* guards the rest */
    void (*observer)(void *context, const char *message);
    void *context;
    char status[256];
    unsigned hiders;
} logger = {.level = LOG_LEVEL_INFO, .lock = PTHREAD_MUTEX_INITIALIZER};

void log_configure(enum log_format format, enum log_level level)
{
    const char *wanted = getenv("RUNNEL_LOG");
    struct str directive;

    if (!wanted)
        wanted = getenv("RUST_LOG");

    /* Of RUST_LOG's "warn,module=debug", only the bare level means anything here. */
    struct str rest = str_from(wanted ? wanted : "");
    while (str_split(&rest, ',', &directive)) {
        if (str_is_nocase(directive, "trace"))
            level = LOG_LEVEL_DEBUG;
        for (size_t i = 0; i < COUNT_OF(level_names); i++)
            if (str_is_nocase(directive, level_names[i]))
                level = (enum log_level)i;
    }
    logger.format = format;
    logger.level = level;

    const char *terminal = getenv("TERM");
    logger.has_status = format == LOG_FORMAT_TEXT && isatty(STDERR_FILENO) &&
                        !(terminal && text_equal(terminal, "dumb"));
}

void log_observe_warnings(void (*observer)(void *context, const char *message), void *context)
{
    pthread_mutex_lock(&logger.lock);
    logger.observer = observer;
    logger.context = context;
    pthread_mutex_unlock(&logger.lock);
}

static void erase_status(void)
{
    if (logger.status[0] && logger.hiders == 0)
        fputs(ERASE_LINE, stderr);
}

/* A line that wrapped could not be erased, so the terminal is told to cut it. */
static void draw_status(void)
{
    if (logger.status[0] && logger.hiders == 0)
        fprintf(stderr, ERASE_LINE WRAP_OFF "%s" WRAP_ON, logger.status);
}

bool log_has_status(void)
{
    return logger.has_status;
}

void log_set_status(const char *text)
{
    if (!logger.has_status)
        return;
    pthread_mutex_lock(&logger.lock);
    if (!text[0])
        erase_status();
    text_copy(logger.status, sizeof(logger.status), text);
    text_make_printable(logger.status);
    draw_status();
    pthread_mutex_unlock(&logger.lock);
}

void log_hide_status(void)
{
    pthread_mutex_lock(&logger.lock);
    erase_status();
    logger.hiders++;
    pthread_mutex_unlock(&logger.lock);
}

void log_show_status(void)
{
    pthread_mutex_lock(&logger.lock);
    logger.hiders--;
    draw_status();
    pthread_mutex_unlock(&logger.lock);
}

#define JSON_LINE(message) "{\"timestamp\":\"%s\",\"level\":\"%s\",\"message\":" message "}\n"

void log_abort(const char *what, int error_number)
{
    fprintf(stderr, logger.format == LOG_FORMAT_TEXT ? "%s %s %s%s%s\n" : JSON_LINE("\"%s%s%s\""),
            clock_format(clock_wall(), true).text, level_names[LOG_LEVEL_ERROR], what,
            error_number ? ": " : "", error_number ? strerror(error_number) : "");
    abort();
}

static void print_line(enum log_level level, const char *message)
{
    struct timestamp now = clock_format(clock_wall(), true);

    if (logger.format == LOG_FORMAT_TEXT) {
        fprintf(stderr, "%s %-5s %s\n", now.text, level_names[level], message);
        return;
    }
    struct buf quoted = BUF(8 * MAX_MESSAGE);
    json_write_string(&quoted, str_from(message));
    fprintf(stderr, JSON_LINE("%s"), now.text, level_names[level], buf_text(&quoted));
    buf_free(&quoted);
}

void log_write(enum log_level level, const char *format, ...)
{
    char message[MAX_MESSAGE];
    va_list args;

    if (level < logger.level && level != LOG_LEVEL_WARN)
        return;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    text_make_printable(message);

    pthread_mutex_lock(&logger.lock);
    if (level == LOG_LEVEL_WARN && logger.observer)
        logger.observer(logger.context, message);
    if (level >= logger.level) {
        erase_status();
        print_line(level, message);
        draw_status();
    }
    pthread_mutex_unlock(&logger.lock);
}
