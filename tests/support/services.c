#include "tests/support/services.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/random.h"
#include "tests/support/kafka_tools.h"

const char *service_variable(const char *name)
{
    const char *value = getenv(name);

    if (!value)
        test_fail(HERE, "%s is not set; use tests/run, or see scripts/services", name);
    return value;
}

static struct pg_address address_of(const char *database)
{
    struct pg_address address = {service_variable("PGHOST"), database, service_variable("PGUSER"),
                                 .password = service_variable("PGPASSWORD")};

    ck_assert(parse_int64(str_from(service_variable("PGPORT")), &address.port));
    return address;
}

/* Not through common/pg.c, which is among the things that these queries check. */
static PGconn *connect_to(const char *database)
{
    struct pg_address to = address_of(database);
    PGconn *connection =
        PQsetdbLogin(to.host, pg_number(to.port).text, "-c client_min_messages=error", NULL, to.db,
                     to.user, to.password);

    if (PQstatus(connection) != CONNECTION_OK)
        test_fail(HERE, "%s", PQerrorMessage(connection));
    return connection;
}

static const char *run(PGconn *connection, const char *statements, bool table_may_lack)
{
    PGresult *result = PQexec(connection, statements);
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    struct buf *rows = test_buf();

    if (PQresultStatus(result) == PGRES_FATAL_ERROR &&
        !(table_may_lack && sqlstate && text_equal(sqlstate, "42P01")))
        test_fail(HERE, "%s\n%s", statements, PQerrorMessage(connection));
    for (int row = 0; row < PQntuples(result); row++)
        for (int column = 0; column < PQnfields(result); column++)
            buf_printf(rows, "%s%c",
                       PQgetisnull(result, row, column) ? "NULL" : PQgetvalue(result, row, column),
                       column + 1 < PQnfields(result) ? '|' : '\n');
    PQclear(result);
    return buf_text(rows);
}

const char *sql_in(const char *database, const char *statements)
{
    PGconn *connection = connect_to(database);
    const char *rows = run(connection, statements, false);

    PQfinish(connection);
    return rows;
}

const char *database_create(void)
{
    const char *name = test_printf("test_%" PRIx64, random_u64());

    sql_in(service_variable("PGDATABASE"),
           test_printf("CREATE DATABASE %s STRATEGY file_copy", name));
    return name;
}

struct pg_address database_address(void)
{
    static struct pg_address address;

    if (!address.db)
        address = address_of(database_create());
    return address;
}

static PRINTF(2, 0) const char *run_own(bool table_may_lack, const char *format, va_list args)
{
    static PGconn *connection; /* lasts as long as the test's process */
    char statements[8 * KIB];

    ck_assert_int_lt(vsnprintf(statements, sizeof(statements), format, args), sizeof(statements));
    if (!connection)
        connection = connect_to(database_address().db);
    return run(connection, statements, table_may_lack);
}

const char *sql(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *rows = run_own(false, format, args);
    va_end(args);
    return rows;
}

int64_t sql_int(const char *format, ...)
{
    va_list args;
    int64_t value;

    va_start(args, format);
    const char *rows = run_own(true, format, args);
    va_end(args);
    return parse_int64(str_trim(str_from(rows)), &value) ? value : -1;
}

const char *topic(void)
{
    static const char *name;

    if (!name)
        name = test_printf("test.%" PRIx64, random_u64());
    return name;
}

void produce_with(const char *const *lines_and_options)
{
    const char *argv[16] = {"produce", topic()};

    for (size_t i = 1; lines_and_options[i]; i++) {
        ck_assert_uint_lt(i + 2, COUNT_OF(argv));
        argv[i + 1] = lines_and_options[i];
    }
    kafka_tool(argv, lines_and_options[0]);
}

void produce_avro(const char *schema, const char *lines)
{
    produce(lines, "--schema", test_write_file("schema.avsc", schema));
}
