/* Prints the tables of options as tab-separated rows, for render.py. */
#include "config/libpgm.h"

#include <stdio.h>

static void list_key(const pgm_option *option)
{
    g_autofree char *range = pgm_option_range(option);
    printf("key\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", pgm_section_title(option->section), option->name,
           range, option->initial != NULL ? option->initial : option->derived,
           option->classic_initial != NULL ? option->classic_initial : "", option->help,
           option->when != NULL ? option->when : "");
}

static void list_profiles(void)
{
    const pgm_option *option = pgm_option_numbered(PGM_SO_PROFILE);
    g_auto(GStrv) names = g_strsplit(option->syntax, "|", -1);
    for (enum pgm_profile profile = PGM_NO_PROFILE + 1; names[profile] != NULL; profile++)
        printf("profile\t%s\t%s\n", names[profile], pgm_profile_keys(profile));
}

static void list_libpgm_option(const pgm_libpgm_option *option)
{
    printf("libpgm\t%s\t%s", option->name, option->value);
    if (option->kind == PGM_LIBPGM_INT && option->max <= UINT16_MAX)
        printf(", %d to %d", option->min, option->max);
    const char *access = option->is_write_only ? "set" : "set, read";
    printf("\t%s\t%s\n", option->kind == PGM_LIBPGM_STATE ? "read" : access,
           option->key != 0 ? pgm_option_numbered(option->key)->name : "");
}

int main(void)
{
    for (size_t i = 0; i < PGM_OPTION_COUNT; i++)
        list_key(&pgm_options[i]);
    list_profiles();
    for (size_t i = 0; i < PGM_LIBPGM_OPTION_COUNT; i++)
        list_libpgm_option(&pgm_libpgm_options[i]);
    return fflush(stdout) != 0;
}
