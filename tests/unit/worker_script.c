/* The ways to write a script, and to get one wrong. */
#include "tests/unit/worker_scripts.h"

#include "tests/support/worker.h"

static const char *const forms[] = {
    "function process(input) { return {id: input.id + 1} }",
    "function anyName(r) { return {id: r.id + 1} };",
    "// first\nfunction (r) { return {id: r.id + 1} }; /* last */ // very last",
    "(function (r) { sloppy = 1; return {id: r.id + sloppy} })",
    "r => ({id: r.id + 1});",
    "function process(r) { return {id: next(r.id)} }\nfunction next(n) { return n + 1 }",
    "function helper() { return 1 }\nconst process = r => ({id: r.id + helper()})",
    "const one = 1;\nr => ({id: r.id + one})",
    "export default function (r) { return {id: r.id + 1} }",
    "const one = 1;\nexport default r => ({id: r.id + one});",
    "export function f(n) { return n + 1 }\nexport function process(r) { return {id: f(r.id)} }",
    "export const next = n => n + 1\nfunction process(r) { return {id: next(r.id)} } // end",
    "export function only(r) { return {id: r.id + 1} }",
    "const only = r => { const escape = 1, a = {if: 2}; a.if = 3; return {id: r.id + escape} }",
    "const one = () => 1, main = r => ({id: r.id + one()});\nmain",
    "BigInt.prototype.toJSON = () => null\nfunction f(r) { return {id: r.id + 1} }",
};

TEST(each_way_to_write_a_function_works_in_both_languages)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_text(map_ids(options_for(LANGUAGE_JS, forms[i]), 1), printed_ids(2, 2));
        assert_text(map_ids(options_for(LANGUAGE_TS, forms[i]), 1), printed_ids(2, 2));
    }
}

TEST(types_are_stripped)
{
    const char *text = "import type {Row} from './row';\n"
                       "export interface In<T> { id: T }\n"
                       "enum Step { None, One }\n"
                       "class Adder { constructor(private by: number) {}\n"
                       "  add(n?: number): number { return (n ?? 0) + this.by } }\n"
                       "function process(r: In<number>): Row | null {\n"
                       "  return {id: new Adder(Step.One).add(r?.id!)} as Row }";

    assert_text(map_ids(options_for(LANGUAGE_TYPESCRIPT, text), 1), printed_ids(2, 2));
    assert_text(map_ids(options_for(LANGUAGE_TS, "function (r: any): any { return r };"), 1),
                printed_ids(1, 1));
}

static const struct {
    enum script_language language;
    const char *text, *message;
} mistakes[] = {
    {LANGUAGE_JS, "function process(r) {\n\n  return r r\n}",
     "at start: script line 3: SyntaxError"},
    {LANGUAGE_JS, "function (r) {\n  return r r\n}", "at start: script line 2: SyntaxError"},
    {LANGUAGE_JS, "export default r => {\n  r r\n}", "at start: script line 2: SyntaxError"},
    {LANGUAGE_JS, "export default r => {\n  return r\n", "at start: script line 2: SyntaxError"},
    {LANGUAGE_TS, "type A = 1\nfunction process(r: A) {\n  r +* 2\n}", "line 3: SyntaxError"},
    {LANGUAGE_TS, "function (r: A) {\n  r +* 2\n}", "line 2: SyntaxError"},
    {LANGUAGE_TS, "interface A {\n a: 1\n}\nenum B {\n b\n}\n(r: A) => {\n return r.a.b\n}",
     "script line 8: TypeError: cannot read property 'b' of undefined"},
    {LANGUAGE_JS, "\nmissing()\nr => r", "at start: script line 2: ReferenceError"},
    {LANGUAGE_JS, "export default r => r\nmissing()", "at start: script line 2: ReferenceError"},
    {LANGUAGE_JS, "r => {\n\n JSON.parse('{')\n}", "script line 3: SyntaxError"},
    {LANGUAGE_JS, "r => {\n throw new Error('no\\nway')\n}", "script line 2: Error: no"},
    {LANGUAGE_JS, "r => { throw {code: 7} }", "the script threw {\"code\":7}"},
    {LANGUAGE_JS, "r => ({\n get id() { throw Error('x') } })", "line 2: column \"id\": Error: x"},
    {LANGUAGE_JS, "function a() {}\nfunction b() {}", "cannot tell which function"},
    {LANGUAGE_JS, "function helper(r) { return r }\nconst main = r => helper(r)", "cannot tell"},
    {LANGUAGE_JS, "", "cannot tell which function"},
    {LANGUAGE_JS, "r => {}", "the script returned undefined"},
    {LANGUAGE_JS, "r => 'row'", "the script returned a string"},
    {LANGUAGE_JS, "r => new Map()", "the script returned a Map"},
    {LANGUAGE_JS, "r => [r, [r]]",
     "item 1 of the script's result: expected a row or null, not an array"},
    {LANGUAGE_JS, "r => ({_gs_op: 'x'})", "_gs_op must be i, u or d"},
    {LANGUAGE_JS, "async r => r", "at start: an async function is not supported"},
    {LANGUAGE_JS, "r => Promise.resolve(r)", "a Promise is not supported"},
    {LANGUAGE_JS, "r => { Promise.resolve().then(() => {}); return r }", "a Promise is not"},
    {LANGUAGE_JS, "await 1; export default r => r",
     "at start: SyntaxError: await is not supported"},
    {LANGUAGE_JS, "import * as os from 'os'\nexport default r => r", "cannot import \"os\""},
    {LANGUAGE_JS, "r => { import('std'); return r }", "import()"},
    {LANGUAGE_JS, "r => require('fs')", "'require' is not defined"},
};

TEST(a_mistake_is_told_with_its_line_and_adds_no_row)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        const char *result = map_ids(options_for(mistakes[i].language, mistakes[i].text), 1);

        assert_contains(result, mistakes[i].message);
        assert_lacks(result, "\"_gs_op\":");
    }
}

TEST(nothing_outside_is_in_reach)
{
    const char *text = "r => ({id: ['std', 'os', 'fetch', 'print', 'setTimeout', 'Atomics',"
                       "  '__loadScript', 'console'].filter(name => name in globalThis).length})";

    assert_text(map_ids(options_for(LANGUAGE_JS, text), 1), printed_ids(1, 1));
}

TEST(a_row_gives_none_one_or_many_and_may_choose_its_op)
{
    const struct field *schema = rows_schema("{id: int64}");
    const char *text =
        "r => [null, {id: r._gs_op.length}, [{id: 7}, null, {_gs_op: 'd', x: 1}], []]"
        "[r.id]";
    const char *input = json("{'id':0}\n{'id':1,'_gs_op':'d'}\n{'id':2,'_gs_op':'u'}\n{'id':3}\n");

    assert_text(map_rows(options_for(LANGUAGE_JS, text), schema, rows_parse(schema, input)),
                json("{'id':1,'_gs_op':'d'}\n{'id':7,'_gs_op':'u'}\n{'id':null,'_gs_op':'d'}\n"));
}
