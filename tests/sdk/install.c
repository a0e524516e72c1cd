#include "host/host.h"

/* Installs, then moves the prefix to `here`. A manifest goes to the build tree, so these tests
 * install one at a time. */
static void install(void)
{
    shell_ok("flock \"$BUILD/cmake_install.cmake\" cmake --install \"$BUILD\" --prefix first && "
             "mv first here");
}

static void assert_examples_work(const char *folder)
{
    shell_ok("here/bin/yprof record -q -o a.yprof --source malloc,%s/faults.so "
             "--sink %s/metrics.so -- " BLOCKS " 10",
             folder, folder);
    cr_assert_gt(shell_int("here/bin/yprof query a.yprof 'trace.faults:sum \"all\"'"), 0);
    assert_int(
        shell_int("here/bin/yprof query a.yprof 'trace.allocs:during(trace.faults):count()'"), 11);
    assert_contains(read_file("yprof.prom"), "yprof_allocations_total 11\n");
    cr_assert_str_eq(shell_ok("nm -D --defined-only -j %s/faults.so", folder), "yprof_entry\n");
}

Test(install, the_examples_build_with_find_package)
{
    install();
    shell_ok("cmake -S here/share/yprof/examples/sdk -B out -DCMAKE_PREFIX_PATH=\"$PWD/here\" && "
             "cmake --build out");
    assert_examples_work("out");
}

Test(install, the_examples_and_the_guides_plugin_build_with_pkg_config)
{
    install();
    shell_ok(
        "awk '/^```/ { copy = /file=largest.c/; next } copy' here/share/doc/yprof/plugins.md "
        "> largest.c && for file in largest.c here/share/yprof/examples/sdk/{faults,metrics}.c; do"
        "  test $(wc -l < $file) -lt 100 &&"
        "  cc -std=c11 -Wall -Werror -shared -fPIC -o $(basename $file .c).so $file"
        "    $(PKG_CONFIG_PATH=here/lib/pkgconfig pkg-config --cflags --libs yprof) || exit;"
        "done");
    assert_examples_work(".");
    assert_int(shell_int("here/bin/yprof export ./largest.so a.yprof"), 5000);
}

Test(install, the_plugin_with_an_injected_library_builds_as_the_guide_says)
{
    install();
    write_file("app.c", "#include <fcntl.h>\n#include <stdio.h>\n#include <unistd.h>\n"
                        "int forget(void) { return open(\"/dev/null\", O_RDONLY); }\n"
                        "int tidy(void) { return close(open(\"/dev/zero\", O_RDONLY)); }\n"
                        "void tidy_file(void) { fclose(fdopen(open(\"app\", 0), \"r\")); }\n"
                        "int main(void) { forget(); tidy(); forget(); tidy(); tidy_file(); }\n");
    shell_ok("export PATH=\"$PWD/here/bin:$PATH\" PKG_CONFIG_PATH=\"$PWD/here/lib/pkgconfig\" && "
             "cp here/share/yprof/examples/sdk/*descriptors.[ch] . && cc -g -o app app.c && "
             "grep '^cc .*descriptors' here/share/doc/yprof/plugins.md | bash -e && "
             "yprof record -q -o a.yprof --source malloc,./descriptors.so -- ./app");
    const char *folded = shell_ok("here/bin/yprof export folded a.yprof --table descriptors");
    assert_contains(folded, "main;forget 2\n");
    cr_assert_null(strstr(folded, "tidy"));
    assert_contains(shell_ok("here/bin/yprof report stacks a.yprof"),
                    "2 in 5 rows, 100.0% from forget");
    assert_contains(shell_ok("here/bin/yprof export trace a.yprof"), "\"/dev/zero\"");
    assert_int(shell("here/bin/yprof report budget a.yprof --set tables=descriptors=1").status, 1);
}

Test(install, a_moved_prefix_works_alone_for_an_ordinary_user)
{
    install();
    cr_assert_str_empty(
        shell("grep -rIlF -e \"$SOURCE\" -e \"$BUILD\" -e \"$PWD\" here;"
              "readelf -d here/bin/* here/lib/yprof/*.so | grep -F -e \"$SOURCE\" -e \"$BUILD\"")
            .out);
    const outcome result = shell(
        "mv here 'my prefix é' && ln -s my*/bin/yprof link && cp " BLOCKS " . && chmod 777 . && "
        "%s env -i ./link record -o a.yprof -- ./known_blocks 10",
        getuid() == 0 ? "setpriv --reuid 65534 --regid 65534 --clear-groups" : "");
    cr_assert(result.status == 0, "%s", result.err);
    assert_contains(result.err, "11 allocations");
    assert_contains(result.err, "take_memory");
}

#if !SANITIZED /* such a build is not packaged */
Test(install, the_package_has_its_files_and_dependencies)
{
    require_command("dpkg-shlibdeps");
    shell_ok("cpack --config \"$BUILD/CPackConfig.cmake\" -B .");
    const char *depends = shell_ok("dpkg-deb -f yprof_*.deb Depends");
    assert_contains(depends, "liblmdb");
    assert_contains(depends, "liblua5.4");
    assert_contains(depends, "libuv1");
    shell_ok("dpkg-deb -x yprof_*.deb root && cd root/usr/share && ls man/man1/yprof.1* "
             "man/man1/yprof-host.1* bash-completion/completions/yprof yprof/types/query.lua");
    assert_contains(shell("root/usr/bin/yprof record -- " BLOCKS " 10").err, "11 allocations");
}
#endif

Test(install, headers_compile_alone_as_c11_and_cxx17)
{
    shell_ok("cd \"$SOURCE/sdk/include\" && "
             "flags='-I. -Wall -Wextra -Wpedantic -Werror -fsyntax-only' && "
             "for header in yprof/*.h yprof/support/*.h; do"
             "  printf '#include <%%s>\\nint used;\\n' $header > \"$OLDPWD/one\";"
             "  cc -std=c11 $flags -x c \"$OLDPWD/one\" &&"
             "  c++ -std=c++17 $flags -x c++ \"$OLDPWD/one\" || exit;"
             "done");
}

Test(install, a_plugin_in_cxx_loads)
{
    write_file("plain.cpp",
               "#include <yprof/plugin.h>\n"
               "static const yprof_sink sink = {sizeof sink};\n"
               "YPROF_EXPORT const yprof_plugin yprof_entry = {YPROF_ABI,\n"
               "  sizeof(yprof_plugin), \"plain\", \"In C++\", 0, 0, 0, 0, 0, &sink};\n");
    shell_ok("c++ -std=c++17 -I\"$SOURCE/sdk/include\" -shared -fPIC -o plain.so plain.cpp");
    assert_contains(shell_ok("yprof list ./plain.so"), "(batch sink): In C++");
}

Test(install, built_in_plugins_export_one_symbol)
{
    const char *symbols =
        shell_ok("for file in \"$BUILD\"/lib/yprof/*.so; do"
                 "  [[ ${file##*/} == lib* ]] || nm -D --defined-only -j \"$file\";"
                 "done | grep -v asan | sort -u");
    cr_assert_str_eq(symbols, "yprof_entry\n");
}

static const char *complete(const char *words)
{
    return shell_ok(". \"$SOURCE/tools/install/completion.bash\"; COMP_WORDS=(%s); "
                    "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _yprof; echo \"${COMPREPLY[@]}\"",
                    words);
}

Test(install, bash_completes_commands_flags_names_and_files)
{
    write_file("a b.yprof", "");
    cr_assert_str_eq(complete("yprof re"), "record report\n");
    cr_assert_str_eq(complete("yprof record --sa"), "--sample\n");
    cr_assert_str_eq(complete("yprof record --source malloc,pr"), "malloc,proc\n");
    cr_assert_str_eq(complete("yprof report lea"), "leaks\n");
    cr_assert_str_eq(complete("yprof report leaks a"), "a b.yprof\n");
    cr_assert_str_eq(complete("yprof report leaks --set to"), "to= top=\n");
    cr_assert_str_eq(complete("yprof export fo"), "folded\n");
    cr_assert_str_eq(complete("yprof-host --c"), "--config\n");
}
