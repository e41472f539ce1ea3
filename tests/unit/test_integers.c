/* test_integers.c - integer functions, against their definitions. */
#include "unit.h"

static void check_powers_of(int64_t base)
{
    uint64_t wrapped = 1;
    bool overflow = false;
    for (int exponent = 0; exponent < 130; exponent++) {
        REQUIRE(af_power(base, exponent) == (int64_t)wrapped &&
                    af_power_overflows(base, exponent) == overflow,
                "%jd ** %d", (intmax_t)base, exponent);
        __int128 next = (__int128)(int64_t)wrapped * base;
        overflow |= next < INT64_MIN || next > INT64_MAX;
        wrapped = (uint64_t)next;
    }
}

START_TEST(powers_are_repeated_products)
{
    static const int64_t edges[] = {INT64_MIN, INT64_MAX, -2097152, 2097152, 3037000499, 3037000500};
    for (int i = 0; i < COUNT(edges); i++)
        check_powers_of(edges[i]);
    for (int base = -300; base <= 300; base++)
        check_powers_of(base);
}
END_TEST

START_TEST(exponents_are_unsigned)
{
    ck_assert_int_eq(af_power(-1, -1), -1);
    ck_assert_int_eq(af_power(2, INT64_MIN), 0);
    ck_assert(af_power_overflows(2, INT64_MIN));
    ck_assert(!af_power_overflows(-1, -1));
}
END_TEST

START_TEST(gcd_is_the_greatest_common_divisor)
{
    for (int a = -40; a <= 40; a++)
        for (int b = -40; b <= 40; b++) {
            int divisor = a || b ? 40 : 0;
            while (divisor && (a % divisor || b % divisor))
                divisor--;
            REQUIRE(af_gcd(a, b) == divisor, "gcd(%d, %d)", a, b);
        }
    ck_assert_int_eq(af_gcd(INT64_MIN, -1), 1);
    ck_assert_int_eq(af_gcd(INT64_MIN, 12), 4);
    ck_assert_int_lt(af_gcd(INT64_MIN, 0), 0);
}
END_TEST

START_TEST(isqrt_steps_exactly_at_the_squares)
{
    const int64_t largest = 3037000499;
    for (int i = 0; i < 100000; i++) {
        int64_t root = draw(1, largest >> draw(0, 31));
        REQUIRE(af_isqrt(root * root) == root && af_isqrt(root * root - 1) == root - 1, "%jd",
                (intmax_t)root);
    }
    ck_assert_int_eq(af_isqrt(INT64_MAX), largest);
    ck_assert_int_eq(af_isqrt(-1), 0);
}
END_TEST

void add_integers_tests(TCase *tests)
{
    tcase_add_test(tests, powers_are_repeated_products);
    tcase_add_test(tests, exponents_are_unsigned);
    tcase_add_test(tests, gcd_is_the_greatest_common_divisor);
    tcase_add_test(tests, isqrt_steps_exactly_at_the_squares);
}
