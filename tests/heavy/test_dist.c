/* The archive of `make dist`. $ARCHIVE names it, and $SYSROOT the glibc that it was built for. */
#include <signal.h>

#include "tests/support/rig.h"

#define NEWEST_GLIBC "GLIBC_2.28"
#define GLIBC_LIBRARIES "^(ld-linux.*|lib(c|dl|m|pthread|rt))\\.so"
#define RUN "afterlog run --dir store -- "
#define CRASH "portable crashes_in_plugin $BUILD/programs/plugin.so"
#define BUILD_DEMO "cc -g -D_GNU_SOURCE -pthread $SOURCE/libclient/examples/demo.c "

/* The tree has glibc, the archive and the programs: no shell, no /etc and no /tmp. */
#define IN_TREE                                                                             \
    "unshare --mount sh -ec 'mount -t proc proc tree/proc; mount --bind store tree/store; " \
    "mount -t tmpfs tmpfs tree/dev/shm; mount --bind /dev/null tree/dev/null; "             \
    "TMPDIR=/dev/shm exec chroot --userspec 61001:61001 tree \"$@\"' - /opt/bin/"

static void unpack(const char *folder) {
    skip_unless(access(getenv("ARCHIVE") ?: "", F_OK) == 0,
                "micromamba is needed, to build the archive");
    shell("mkdir -p '%s'; tar -xf $ARCHIVE --strip-components 1 -C '%s'", folder, folder);
}

static void make_tree(void) {
    unpack("tree/opt");
    skip_unless_root();
    shell("mkdir -m 1777 store; cd tree; mkdir -p proc dev/shm store; touch dev/null; "
          "cp -a $SYSROOT/lib64 .; ln -s lib64 lib; "
          "cd $BUILD/dist/programs; cp portable unmodified deaths plugin.so $OLDPWD");
}

static void assert_crashed_in_plugin(void) {
    const json_t *incident = only_incident();
    assert_faulted_at(incident, "decode_row", "plugin.c", "row");
    assert_faulted_at(incident, "work", "portable.c", "decode");
    assert_non_null(frame_in_any_thread(incident, "crashes_in_plugin"));
    assert_numbered_records(incident, 1000);
}

TEST(no_file_needs_a_newer_glibc_or_names_the_build_folder) {
    unpack("here");
    assert_string_equal(shell("find here -type f -perm -u+x -exec readelf --version-info {} + | "
                              "grep -o 'GLIBC_[A-Z0-9_.]*' >versions; "
                              "echo " NEWEST_GLIBC " | sort -V - versions | tail -n 1"),
                        NEWEST_GLIBC "\n");
    assert_string_equal(shell("grep -rlF $BUILD here || true"), "");
}

TEST(what_a_program_loads_needs_only_glibc) {
    unpack("here");
    shell("cd here/libexec/afterlog; ls libafterlog-mpi.so libafterlog-nccl.so "
          "libafterlog-cuda.so libafterlog-opencl.so");
    assert_string_equal(shell("readelf -d here/libexec/afterlog/*.so* | "
                              "sed -n 's/.*(\\(NEEDED\\|R.*PATH\\)).*\\[\\(.*\\)]/\\2/p' | "
                              "grep -vE '" GLIBC_LIBRARIES "' | sort -u"),
                        "$ORIGIN\nlibafterlog.so.1\n");
    const char *seen = shell("here/bin/" RUN "sh -c 'env; cat /proc/self/maps'");
    assert_contains(seen, "here/lib/libafterlog-preload.so");
    assert_lacks(seen, "lib/afterlog");
}

TEST(a_crash_is_saved_and_read_in_a_bare_tree) {
    make_tree();
    assert_died_of(run("AFTERLOG_JOB=7 " IN_TREE RUN "/portable crashes_in_plugin /plugin.so"),
                   SIGSEGV);
    assert_crashed_in_plugin();
    const char *report = shell(IN_TREE "afterlog show --dir store");
    assert_contains(report, "in decode_row at ");
    assert_contains(report, "record 999");
    assert_contains(shell(IN_TREE "afterlog list --dir store"), "SIGSEGV");
    static const char *const endings[] = {"gz", "xz", "zst"};
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        shell(IN_TREE "afterlog export --dir store -o store/out.tar.%s", endings[i]);
        assert_contains(shell(IN_TREE "afterlog show --dir store/out.tar.%s", endings[i]),
                        "in decode_row at ");
    }
}

TEST(the_client_works_on_the_old_glibc) {
    make_tree();
    /* The preload library lies between this loader's code and its data. */
    run(IN_TREE RUN "/unmodified prints_bad_string");
    assert_faulted_at(newest_incident(1), "prints_bad_string", "unmodified.c", "bad-string");
    run(IN_TREE RUN "/unmodified overflows_a_thread");
    assert_non_null(frame_in(faulting_thread(newest_incident(2)), "recurse"));
    run("LD_LIBRARY_PATH=/opt/lib " IN_TREE RUN "/deaths segv");
    assert_numbered_records(newest_incident(3), 1000);
    shell("echo text >tree/text; chmod +x tree/text");
    assert_exited(run(IN_TREE RUN "/portable spawns_no_program /text"), 0);
}

TEST(it_runs_through_a_link_whatever_libraries_the_user_has) {
    unpack("first");
    shell("mv first moved; ln -s moved/bin/afterlog .; mkdir own; "
          "for library in moved/lib/afterlog/*; do echo broken >own/${library##*/}; done");
    assert_died_of(run("LD_LIBRARY_PATH=$PWD/own ./" RUN CRASH), SIGSEGV);
    assert_crashed_in_plugin();
}

TEST(programs_link_with_it_where_it_lies) {
    static const char *const libraries[] = {"$(pkg-config --libs afterlog)",
                                            "here/lib/libafterlog.a"};
    unpack("here");
    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
        shell("export PKG_CONFIG_PATH=$PWD/here/lib/pkgconfig; " BUILD_DEMO
              "$(pkg-config --cflags afterlog) %s",
              libraries[i]);
        assert_contains(run("here/bin/" RUN "env -u LD_PRELOAD ./a.out")->err.text,
                        "in sample_loss at ");
    }
}

TEST(it_runs_on_a_kernel_without_pidfds) {
    unpack("here");
    assert_died_of(run("deny exit_info,pidfd here/bin/" RUN CRASH), SIGSEGV);
    assert_crashed_in_plugin();
}

TEST(its_test_of_a_gpu_runs_where_it_lies_and_keeps_the_incidents) {
    unpack("here");
    const char *log = shell(
        "NVCC=false TEST_PYTHON=false LD_LIBRARY_PATH=$BUILD/programs/nccl make -C here test-gpu");
    assert_contains(log, "skipped: nvcc was not found");
    assert_contains(log, "[       OK ] a_stuck_nccl_rank_is_named");
    assert_contains(
        shell("here/bin/afterlog job --dir here/gpu-results/a_killed_nccl_rank_is_named"),
        "rank 1 ");
    assert_contains(shell("cat here/gpu-results/a_killed_nccl_rank_is_named/*.calls.json"),
                    "AllReduce #6");
}

TEST(a_path_with_a_blank_serves_linked_programs_and_says_why_no_others) {
    unpack("my tools");
    shell(BUILD_DEMO "-I'my tools/include' -L'my tools/lib' -lafterlog "
                     "-Wl,-rpath,\"$PWD/my tools/lib\"");
    const char *report = run("'my tools'/bin/" RUN "./a.out")->err.text;
    assert_contains(report, "LD_PRELOAD cannot hold the blank");
    assert_contains(report, "in sample_loss at ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(no_file_needs_a_newer_glibc_or_names_the_build_folder),
        RIGGED(what_a_program_loads_needs_only_glibc),
        RIGGED(a_crash_is_saved_and_read_in_a_bare_tree),
        RIGGED(the_client_works_on_the_old_glibc),
        RIGGED(it_runs_through_a_link_whatever_libraries_the_user_has),
        RIGGED(programs_link_with_it_where_it_lies),
        RIGGED(it_runs_on_a_kernel_without_pidfds),
        RIGGED(its_test_of_a_gpu_runs_where_it_lies_and_keeps_the_incidents),
        RIGGED(a_path_with_a_blank_serves_linked_programs_and_says_why_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
