#include "base/digest.h"
#include "base/map.h"
#include "base/path.h"
#include "net/url.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static uint32_t next_random(uint32_t *state)
{
    return (*state = *state * 1664525U + 1013904223U) >> 16;
}

static const char *random_path(uint32_t *state)
{
    static const char *const parts[] = {"a", "bb", "a.b", ".", "..", ""};
    const char *path = "";
    for (uint32_t left = next_random(state) % 7; left; left--)
        path = format("%s/%s", path, parts[next_random(state) % COUNT(parts)]);
    return format("%s/leaf", path);
}

static void paths_are_cleaned(void **unused)
{
    (void)unused;
    assert_string_equal(path_clean("/a//b/./../c/"), "/a/c");
    assert_string_equal(path_clean("/../a"), "/a");
    assert_string_equal(path_clean("a/../../b"), "../b");
    assert_string_equal(path_clean("a/.."), ".");
    assert_false(path_is_inside("/venv2/lib", "/venv"));
}

static void a_relative_path_leads_back(void **unused)
{
    (void)unused;
    uint32_t state = 1;
    for (int i = 0; i < 2000; i++) {
        const char *path = path_clean(random_path(&state));
        const char *folder = path_parent(path_clean(random_path(&state)));
        assert_string_equal(path_clean(path_join(folder, path_relative(path, folder))), path);
    }
}

static void a_map_keeps_the_last_value_as_it_grows(void **unused)
{
    (void)unused;
    const char *expected[500] = {0};
    uint32_t state = 2;
    Map map = {0};
    for (int i = 0; i < 2000; i++) {
        uint32_t key = next_random(&state) % COUNT(expected);
        map_put(&map, format("key %u", key), expected[key] = format("%d", i));
    }
    for (size_t key = 0; key < COUNT(expected); key++)
        assert_ptr_equal(map_get(&map, format("key %zu", key)), expected[key]);
}

static void rewound_memory_comes_back_zeroed(void **unused)
{
    (void)unused;
    const char *before = format("before");
    ArenaMark mark = arena_mark();
    memset(allocate(64), 'x', 64);
    const char *kept = keep_only(format("kept"), mark);
    assert_memory_equal(allocate(64), (char[64]){0}, 64);
    assert_string_equal(kept, "kept");
    assert_string_equal(before, "before");
}

static void utf16_reads_as_utf8(void **unused)
{
    (void)unused;
    static const char little[] = "\xff\xfe\xe9\0\x3d\xd8\0\xde",
                      big[] = "\xfe\xff\0\xe9\xd8\x3d\xde\0";
    static const char wanted[] = "\xc3\xa9\xf0\x9f\x98\x80";
    assert_true(str_is(decode_text((Str){little, sizeof little - 1}), wanted));
    assert_true(str_is(decode_text((Str){big, sizeof big - 1}), wanted));
    assert_false(is_utf8(str("\xc0\xaf")));
}

static void driver_versions_compare_as_numbers(void **unused)
{
    (void)unused;
    assert_true(compare_dotted("580.142", "580.95.05") > 0);
    assert_int_equal(compare_dotted("580", "580.0"), 0);
}

static void secrets_in_urls_are_masked(void **unused)
{
    (void)unused;
    assert_string_equal(mask_secrets("at https://me:pw@host/a?sig=1 and http://token@host/b"),
                        "at https://****@host/a?sig=**** and http://****@host/b");
    assert_string_equal(mask_secrets("\"http://CORP\\\\nina:pw@host/?a=1\\nnext\""),
                        "\"http://****@host/?a=****\\nnext\"");
}

static void hashes_taken_in_turns_are_the_plain_ones(void **unused)
{
    (void)unused;
    uint32_t state = 7;
    char bytes[4000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)next_random(&state);
    Hasher *first = hasher_new(), *second = hasher_new();
    for (int round = 0; round < 500; round++) {
        Str left = {bytes, next_random(&state) % sizeof bytes};
        Str right = str_from((Str){bytes, sizeof bytes}, next_random(&state) % sizeof bytes);
        Str waiting = right;
        for (Str rest = left, part; rest.size; rest = str_from(rest, part.size)) {
            part = (Str){rest.data, 1 + next_random(&state) % rest.size};
            hashers_add(first, part, second, &waiting);
        }
        hasher_add(second, waiting);
        assert_string_equal(sha256_hex(hasher_finish(first)), sha256_hex(sha256_of(left)));
        assert_string_equal(sha256_hex(hasher_finish(second)), sha256_hex(sha256_of(right)));
    }
    hasher_free(first);
    hasher_free(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_cleaned),
        cmocka_unit_test(a_relative_path_leads_back),
        cmocka_unit_test(a_map_keeps_the_last_value_as_it_grows),
        cmocka_unit_test(rewound_memory_comes_back_zeroed),
        cmocka_unit_test(utf16_reads_as_utf8),
        cmocka_unit_test(driver_versions_compare_as_numbers),
        cmocka_unit_test(secrets_in_urls_are_masked),
        cmocka_unit_test(hashes_taken_in_turns_are_the_plain_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
