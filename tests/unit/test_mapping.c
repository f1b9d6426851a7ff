/* PMI_process_mapping, against a reader as strict as Intel MPI's: it does not repeat the blocks. */
#include "pmi/core/internal.h"
#include "tests/unit/service_suite.h"

static char *mapping_of(const uint32_t *nodes, uint32_t size)
{
    uint32_t *numbers = number_nodes(nodes, size);
    char *text = mapping_describe(numbers, size);
    free(numbers);
    return text;
}

static const char *const examples[][2] = {
    {"5", "(vector,(0,1,1))"},
    {"333", "(vector,(0,1,3))"},
    {"0011", "(vector,(0,2,2))"},
    {"722", "(vector,(0,1,1),(1,1,2))"},
    {"0000111122", "(vector,(0,2,4),(2,1,2))"},
    {"10101", "(vector,(0,2,1),(0,2,1),(0,1,1))"},
};

START_TEST(known_layouts)
{
    const struct world *world = tree_layout(examples[_i][0]);
    char *text = mapping_of(world->nodes, world->size);
    ck_assert_str_eq(text, examples[_i][1]);
    free(text);
}
END_TEST

static uint32_t expand(char *text, uint32_t *numbers, uint32_t room)
{
    uint32_t count = 0;
    ck_assert(text_starts(text, "(vector"));
    for (text += strlen("(vector"); text_starts(text, ",("); text++) {
        unsigned long first = strtoul(text + 2, &text, 10), nodes = strtoul(text + 1, &text, 10);
        unsigned long each = strtoul(text + 1, &text, 10);
        ck_assert(nodes && each && count + nodes * each <= room);
        for (unsigned long i = 0; i < nodes * each; i++)
            numbers[count++] = (uint32_t)(first + i / each);
    }
    ck_assert_str_eq(text, ")");
    return count;
}

START_TEST(random_layouts_read_back)
{
    for (uint32_t seed = 1; seed <= 2000; seed++) {
        uint32_t state = seed, nodes[60], numbers[60] = {0};
        uint32_t size = 1 + draw(&state, COUNT(nodes)), hosts = 1 + draw(&state, 9),
                 run = 1 + draw(&state, 5);
        for (uint32_t i = 0; i < size; i++)
            nodes[i] = 100 - (draw(&state, 8) < seed % 8 ? draw(&state, hosts) : i / run % hosts);
        char *text = mapping_of(nodes, size);
        ck_assert_uint_eq(expand(text, numbers, COUNT(numbers)), size);
        bool right = true;
        for (uint32_t i = 0, seen = 0; i < size; i++) {
            right = right && numbers[i] <= seen;
            seen = GREATER(seen, numbers[i] + 1);
            for (uint32_t j = 0; j < i; j++)
                right = right && (numbers[i] == numbers[j]) == (nodes[i] == nodes[j]);
        }
        ck_assert_msg(right, "seed %u gave %s", seed, text);
        free(text);
    }
}
END_TEST

START_TEST(large_layouts_are_short_or_withheld)
{
    static uint32_t nodes[MAX_RANKS];
    for (uint32_t i = 0; i < MAX_RANKS; i++)
        nodes[i] = i / 64;
    char *text = mapping_of(nodes, MAX_RANKS);
    ck_assert_str_eq(text, "(vector,(0,4096,64))");
    free(text);
    for (uint32_t i = 0; i < MAX_RANKS; i++)
        nodes[i] = i % 2;
    for (uint32_t blocks = 82; blocks <= 83; blocks++) {
        text = mapping_of(nodes, 2 * blocks);
        ck_assert_uint_eq(strlen(text), blocks == 82 ? 664 : 0);
        free(text);
    }
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("mapping");
    tcase_add_loop_test(tests, known_layouts, 0, COUNT(examples));
    tcase_add_test(tests, random_layouts_read_back);
    tcase_add_test(tests, large_layouts_are_short_or_withheld);
    return run_case("mapping", tests);
}
