/* tools/packages, with stand-ins for the package tools. */
#include "support/shell.h"

/* The machine has every package but `missing`, and its distribution all but `lacking`. It has no
 * package lists until the file "lists" exists. Calls that change it go to the file "calls". */
static outcome install_build_group(const char *missing, const char *lacking)
{
    write_file("sudo", "#!/bin/bash\nexec \"$@\"\n");
    write_file("dpkg-query", "#!/bin/bash\n[[ $MISSING != *\" $4 \"* ]] && printf installed\n");
    write_file("apt-cache",
               "#!/bin/bash\n"
               "[[ ! -e lists || $LACKING == *\" $2 \"* ]] || echo '  Candidate: 1.0'\n");
    write_file("apt-get",
               "#!/bin/bash\n"
               "if [[ $1 == indextargets ]]; then cat lists 2>/dev/null; exit 0; fi\n"
               "echo $1 ${@:5} >>calls; echo Packages >lists\n"
               "for name in ${@:5}; do [[ $LACKING != *\" $name \"* ]] || exit 100; done\n");
    return shell("chmod +x sudo dpkg-query apt-*; : >calls; "
                 "MISSING=' %s ' LACKING=' %s ' PATH=$PWD:$PATH \"$SOURCE/tools/packages\" build",
                 missing, lacking);
}

Test(packages, an_optional_one_that_the_distribution_lacks_is_left_out)
{
    const outcome first =
        install_build_group("cmake libvulkan-dev libjs-dygraphs", "libjs-dygraphs");
    assert_int(first.status, 0);
    assert_contains(first.err, "lacks them: libjs-dygraphs\n");
    cr_assert_str_eq(read_file("calls"), "update\ninstall cmake libvulkan-dev\n");

    const outcome again = install_build_group("libjs-dygraphs", "libjs-dygraphs");
    assert_int(again.status, 0);
    assert_contains(again.err, "lacks them: libjs-dygraphs\n");
    cr_assert_str_empty(read_file("calls"));
}

Test(packages, an_optional_one_is_found_before_the_first_update)
{
    assert_int(install_build_group("libjs-dygraphs", "").status, 0);
    cr_assert_str_eq(read_file("calls"), "update\ninstall libjs-dygraphs\n");
}

Test(packages, a_required_one_that_the_distribution_lacks_is_an_error)
{
    cr_assert_neq(install_build_group("liblmdb-dev", "liblmdb-dev").status, 0);
}
