/* The ways to install the service. */
#include "tests/heavy/machine.h"

#define BUILD_DEMO                                                            \
    "cc -g -D_GNU_SOURCE -pthread $SOURCE/libclient/examples/demo.c -o demo " \
    "$(pkg-config --cflags --libs afterlog)"

static void assert_demo_is_reported(void) {
    as_user("alice", "/test/demo || true");
    await_incident("alice", "reason=crash");
    const char *report = as_user("alice", "afterlog show");
    assert_contains(report, "sample_loss");
    assert_contains(report, "has no label section");
    as_user("bob", "afterlog doctor");
}

TEST(the_debian_package_serves_a_program_built_against_it) {
    machine_boot();
    as_root(INSTALL_PACKAGE
            "; dpkg --verify afterlog; "
            "systemctl is-active afterlog.service; systemctl is-enabled afterlog.service; "
            "ls /usr/share/man/man8/afterlog-collectord.8.gz "
            "/usr/share/bash-completion/completions/afterlog");
    shell("dpkg -x " PREPARED "/afterlog.deb root; export PKG_CONFIG_SYSROOT_DIR=$PWD/root "
          "PKG_CONFIG_PATH=$(echo $PWD/root/usr/lib/*/pkgconfig); " BUILD_DEMO);
    assert_demo_is_reported();
}

TEST(an_upgrade_keeps_the_socket_the_settings_and_every_ring) {
    machine_boot();
    as_root(INSTALL_PACKAGE "; echo '# edited' >>/etc/afterlog/afterlog.ini");
    const char *socket = as_root("systemctl show -p InvocationID afterlog.socket");
    long old_pid = service_number("MainPID");
    struct job job = start_isolated_job("waits");
    as_root(INSTALL_PACKAGE " --reinstall; systemctl is-active afterlog; "
                            "grep -x '# edited' /etc/afterlog/afterlog.ini");
    assert_int_not_equal(service_number("MainPID"), old_pid);
    assert_string_equal(as_root("systemctl show -p InvocationID afterlog.socket"), socket);
    await_stored_descriptors(1);
    as_root("kill -KILL %d", job.pid);
    assert_has_all_records(await_incident("alice", "reason=killed"));
}

TEST(a_purge_leaves_only_the_incidents) {
    machine_boot();
    as_root(INSTALL_PACKAGE);
    as_user("alice", "./deaths segv || true");
    const char *id = member_text(await_incident("alice", "reason=crash"), "id");
    as_root("apt-get purge -y afterlog; test -f /var/lib/afterlog/1000/%s/incident.json", id);
    assert_string_equal(as_root("find /etc /usr /var/lib -name '*afterlog*'"),
                        "/var/lib/afterlog\n");
    assert_string_equal(as_root("systemctl list-units --no-legend 'afterlog*'"), "");
}

TEST(make_install_serves_once_its_checkout_is_gone) {
    machine_boot();
    as_root("cp -R /prepared/installed/usr/local /usr; systemctl enable --now afterlog");
    shell("unshare --mount sh -ec 'mount --bind " PREPARED
          "/installed/usr/local /usr/local; " BUILD_DEMO "'");
    assert_demo_is_reported();
    as_root("systemctl reload afterlog");
}

/* Documents differ in place and compression, and libraries in their folder. */
#define COMPARABLE                                                                       \
    " | sed 's|^\\.||; s|\\.gz$||; s|/lib64/|/lib/|; s|/lib/[^/]*-linux-gnu/|/lib/|' | " \
    "grep -vE '^/usr/share/(doc|lintian)/' | sort"

TEST(the_rpm_holds_the_same_files) {
    skip_unless(access(PREPARED "/afterlog.deb", F_OK) == 0, "no package was prepared");
    shell("mkdir deb rpm; dpkg -x " PREPARED "/afterlog.deb deb; "
          "cat $BUILD/afterlog-" AFTERLOG_VERSION "-*.rpm | rpm2archive - | tar -xz -C rpm");
    assert_string_equal(shell("cd rpm; find . ! -type d" COMPARABLE),
                        shell("cd deb; find . ! -type d" COMPARABLE));
    assert_string_equal(shell("rpm -qp --configfiles $BUILD/afterlog-" AFTERLOG_VERSION "-*.rpm"),
                        "/etc/afterlog/afterlog.ini\n");
    shell("readelf -S rpm/usr/libexec/afterlog/afterlog-probe | grep debug_line");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_MACHINE(the_debian_package_serves_a_program_built_against_it),
        ON_MACHINE(an_upgrade_keeps_the_socket_the_settings_and_every_ring),
        ON_MACHINE(a_purge_leaves_only_the_incidents),
        ON_MACHINE(make_install_serves_once_its_checkout_is_gone),
        RIGGED(the_rpm_holds_the_same_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
