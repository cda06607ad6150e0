#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <unistd.h>
#include <wctype.h>

#include "common/alloc.h"
#include "common/inspect/terminfo.h"
#include "common/inspect/view_state.h"

#define TICK_MS 1000

/* How long an Escape may be the start of another key. */
#define ESCAPE_DELAY_MS 50

#define CONTROL(letter) ((letter) & 0x1f)
#define ESCAPE          0x1b
#define DELETE          0x7f

/* Function keys, apart from the characters that have the same numbers. */
#define FUNCTION(key) (-(key))

/* A terminal that is too new for this machine's descriptions will understand xterm's. */
static SCREEN *open_screen(void)
{
    char type[128];
    const char *given = getenv("TERM");

    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !given || text_equal(given, "dumb"))
        return NULL;
    text_copy(type, sizeof(type), given);
    setlocale(LC_CTYPE, "");
    if (terminfo_prepare(type))
        return newterm(type, stdout, stdin);
    return terminfo_prepare("xterm") ? newterm("xterm", stdout, stdin) : NULL;
}

struct view *view_open(const char *title, const struct digest *digest, struct board *board,
                       const struct event *stop)
{
    SCREEN *screen = open_screen();

    if (!screen)
        return NULL;

    struct view *view = xmalloc(sizeof(*view));
    *view = (struct view){title, digest, stop, screen, .browser = {board, .stop = stop}};
    view->has_unicode = text_equal(nl_langinfo(CODESET), "UTF-8");
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    view_choose_inks(view);
    return view;
}

void view_close(struct view *view)
{
    if (!view)
        return;
    endwin();
    delscreen(view->screen);
    browser_close(&view->browser);
    free(view);
}

static void follow_newest(struct view *view)
{
    view->top_row = 0;
    view->scroll = 0;
}

static void turn_tab(struct view *view, int step)
{
    size_t count = MAX(view->digest->tab_count, 1);

    view->tab = (view->tab + count + step) % count;
    follow_newest(view);
}

static void open_web_view(struct view *view)
{
    struct error err;

    if (browser_open(&view->browser, &err))
        snprintf(view->remark, sizeof(view->remark), "web view: %s", view->browser.url);
    else
        snprintf(view->remark, sizeof(view->remark), "no web view: %.900s", err.message);
}

static void erase_character(char *text)
{
    size_t size = strlen(text);

    while (size > 1 && (text[size - 1] & 0xc0) == 0x80)
        size--;
    text[size > 0 ? size - 1 : 0] = '\0';
}

/* False for a key that means the same as it does outside the search box. */
static bool type_key(struct view *view, int key)
{
    size_t size = strlen(view->search);

    if (key == '\n' || key == FUNCTION(KEY_ENTER)) {
        view->is_typing = false;
        return true;
    }
    if (key == DELETE || key == '\b' || key == FUNCTION(KEY_BACKSPACE))
        erase_character(view->search);
    else if (key == CONTROL('u'))
        view->search[0] = '\0';
    else if (key > 0 && iswprint(key))
        snprintf(view->search + size, MB_LEN_MAX * (size + MB_LEN_MAX < sizeof(view->search)),
                 "%lc", (wint_t)key);
    else
        return false;
    follow_newest(view);
    return true;
}

static void scroll_key(struct view *view, int key)
{
    if (key == 'j' || key == FUNCTION(KEY_DOWN))
        view->scroll++;
    else if (key == 'k' || key == FUNCTION(KEY_UP))
        view->scroll--;
    else if (key == ' ' || key == FUNCTION(KEY_NPAGE))
        view->scroll += view->page;
    else if (key == 'b' || key == FUNCTION(KEY_PPAGE))
        view->scroll -= view->page;
    else if (key == 'g' || key == FUNCTION(KEY_HOME))
        view->scroll = INT32_MIN;
    else if (key == 'G' || key == FUNCTION(KEY_END))
        follow_newest(view);
}

/* False to quit. */
static bool press(struct view *view, int key)
{
    if (view->is_typing && type_key(view, key))
        return true;
    switch (key) {
    case 'q':
        return false;
    case '\t':
    case 'l':
    case FUNCTION(KEY_RIGHT):
        turn_tab(view, 1);
        break;
    case FUNCTION(KEY_BTAB):
    case 'h':
    case FUNCTION(KEY_LEFT):
        turn_tab(view, -1);
        break;
    case '/':
    case ESCAPE:
        view->is_typing = key == '/';
        view->search[0] = '\0';
        follow_newest(view);
        break;
    case 'e':
        view->is_expanded = !view->is_expanded;
        view->top_line = 0;
        break;
    case 'w':
        open_web_view(view);
        break;
    case CONTROL('l'):
        clearok(curscr, true);
        break;
    default:
        scroll_key(view, key);
    }
    return true;
}

bool view_turn(struct view *view, const char *notice, const struct event *doorbell)
{
    struct pollfd fds[] = {
        {STDIN_FILENO, POLLIN, 0}, {doorbell->fd, POLLIN, 0}, {view->stop->fd, POLLIN, 0}};
    wint_t key;

    view_draw(view, notice);

    /* A resize interrupts this, and ncurses then takes the new size as it looks for a key. */
    poll(fds, COUNT_OF(fds), TICK_MS);
    if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
        return false;
    for (int kind; (kind = get_wch(&key)) != ERR;) {
        if (!press(view, kind == KEY_CODE_YES ? FUNCTION((int)key) : (int)key))
            return false;
        if (view->scroll != 0)
            view_draw(view, notice); /* which stops it at either end, before the next key */
    }
    return true;
}
