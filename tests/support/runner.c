/* Turns the registered tests into Check suites, and owns what a test borrows from the harness. */
#include "tests/support/test.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct test *tests, **tests_end = &tests;

/* The parent leaves these empty, so each forked test starts afresh. */
static struct arena arena;
static struct buf **bufs;
static size_t buf_count;
static char *own_dir;

/* Holds the folder of each test. The parent removes it, since a test that fails just exits. */
static char run_dir[] = "/tmp/runnel-test-XXXXXX";

static char root[PATH_MAX];

void test_register(struct test *test)
{
    *tests_end = test;
    tests_end = &test->next;
}

struct arena *test_arena(void)
{
    return &arena;
}

struct buf *test_buf(void)
{
    struct buf *buf = ARENA_NEW(&arena, struct buf, 1);
    *buf = BUF(256 * MIB);
    return *ARENA_PUSH(&arena, bufs, buf_count) = buf;
}

/* Freed rather than left reachable, so that they cannot hide a leak by pointing at it. */
static void free_borrowed(void)
{
    for (size_t i = 0; i < buf_count; i++)
        buf_free(bufs[i]);
    arena_free(&arena);
    bufs = NULL;
    buf_count = 0;
    own_dir = NULL;
}

const char *test_root(void)
{
    return root;
}

const char *test_dir(void)
{
    if (!own_dir) {
        own_dir = test_printf("%s/XXXXXX", run_dir);
        /* Open to others, because a test may start a server that runs as another user. */
        ck_assert(mkdtemp(own_dir) && chmod(own_dir, 0711) == 0);
    }
    return own_dir;
}

const char *test_path(const char *name)
{
    return test_printf("%s/%s", test_dir(), name);
}

const char *test_write_file(const char *name, const char *text)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *folder = test_path(arena_strndup(&arena, name, slash - name));
        ck_assert(mkdir(folder, 0700) == 0 || errno == EEXIST);
    }
    const char *path = test_path(name);
    FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        test_fail(HERE, "cannot write %s: %s", path, strerror(errno));
    return path;
}

const char *test_read_file(const char *path)
{
    struct buf *text = test_buf();
    assert_ok(buf_add_file(text, path, &err));
    return buf_text(text);
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *info,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

static bool is_selected(const char *full_name, int argc, char **argv)
{
    bool names_some = false, is_named = false;

    for (int i = 1; i < argc; i++) {
        if (argv[i][0] == '-' && strstr(full_name, argv[i] + 1))
            return false;
        names_some |= argv[i][0] != '-';
        is_named |= strstr(full_name, argv[i]) != NULL;
    }
    return is_named || !names_some;
}

/* With TEST_SHARD=I/N, only every Nth test from the Ith on is this run's. */
static bool is_in_shard(int64_t index)
{
    const char *shard = getenv("TEST_SHARD");
    struct str rest = str_from(shard ? shard : "1/1"), first;
    int64_t number, count;

    return str_split(&rest, '/', &first) && parse_int64(first, &number) &&
           parse_int64(rest, &count) && count > 0 && index % count == number - 1;
}

static SRunner *collect(struct arena *names, int argc, char **argv, int timeout_s)
{
    SRunner *runner = srunner_create(NULL);
    Suite *suite = NULL;
    const char *suite_file = "";
    int64_t selected = 0;

    for (const struct test *test = tests; test; test = test->next) {
        const char *base = basename(test->check.file);
        const char *stem = arena_strndup(names, base, strcspn(base, "."));
        if (!is_selected(arena_printf(names, "%s/%s", stem, test->check.name), argc, argv) ||
            !is_in_shard(selected++))
            continue;
        if (!suite || !text_equal(suite_file, test->check.file)) {
            suite = suite_create(stem);
            suite_file = test->check.file;
            srunner_add_suite(runner, suite);
        }
        TCase *tcase = tcase_create(test->check.name);
        tcase_set_timeout(tcase, timeout_s);
        tcase_add_checked_fixture(tcase, NULL, free_borrowed);
        tcase_add_loop_test(tcase, &test->check, 0, (int)test->row_count);
        suite_add_tcase(suite, tcase);
    }
    return runner;
}

int test_main(int argc, char **argv, int timeout_s)
{
    static struct arena names; /* static, so that no forked test takes it for a leak */

    if (!getcwd(root, sizeof(root)) || !mkdtemp(run_dir) || chmod(run_dir, 0711) != 0) {
        perror(run_dir);
        return EXIT_FAILED;
    }
    check_set_max_msg_size(64 * KIB);
    SRunner *runner = collect(&names, argc, argv, timeout_s);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    arena_free(&names);

    if (getenv("TEST_KEEP"))
        printf("the tests' files are in %s\n", run_dir);
    else
        nftw(run_dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return passed ? EXIT_DONE : EXIT_FAILED;
}
