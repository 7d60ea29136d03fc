/* A GPU's health in its incidents, from a double of NVML and a sysfs tree of the test's own. */
#include <signal.h>
#include <sys/mount.h>

#include "tests/support/findings.h"
#include "tests/support/jobs.h"
#include "tests/support/ranks.h"
#include "tests/support/traced.h"

#define ON_DOUBLES                          \
    "LD_LIBRARY_PATH=$BUILD/programs/cuda " \
    "CUDA_INJECTION64_PATH=$BUILD/libexec/afterlog/libafterlog-cuda.so " PRELOADED
#define AMD_GPU "pci/devices/0000:3b:00.0"

static void need_adapter(void) {
    skip_unless_root();
    skip_unless(has_adapter("cuda"), "the headers of CUDA and CUPTI were not found; set CUDA_HOME");
}

static void start_with_nvml(const char *settings) {
    need_adapter();
    skip_unless(access(BUILD_DIR "/programs/nvml", F_OK) == 0,
                "nvml.h was not found; `make nvml-header` installs it");
    shell("mkdir -p driver/nvidia; mkfifo -m 666 xids; echo 0 >gpu; chmod 644 gpu");
    skip_unless(mount("driver", "/proc/driver", NULL, MS_BIND, NULL) == 0,
                "this kernel has no /proc/driver");
    start_collector_with(
        format("env LD_LIBRARY_PATH=$BUILD/programs/nvml NVML_DOUBLE=%s", rig.folder), settings);
}

static int unmount(void **state) {
    if (rig.has_own_shm) {
        umount2("/proc/driver", MNT_DETACH);
        umount2("/sys/bus/pci", MNT_DETACH);
    }
    return rig_teardown(state);
}

/* Its adapter declares the GPU from a thread of its own. */
static struct process *start_on_gpu(const char *condition, const char *scenario) {
    static int job;
    struct process *process = await_ready(start("%s " ON_DOUBLES "cuda_torch_replay %s",
                                                as_rank(format("%d", ++job), 0, 1, 0), scenario));
    shell("until grep -aqs 'Double A' $(find /proc/%d/fd -lname '*afterlog-*'); do :; done",
          process->pid);
    shell("echo %d %s >gpu", process->pid, condition);
    return process;
}

static const json_t *dumped_gpu(const struct process *process) {
    shell("afterlog dump %d", process->pid);
    return json_array_get(json_object_get(last_incident(), "gpus"), 0);
}

TEST(a_healthy_gpu_is_described_and_gives_no_finding) {
    start_with_nvml("kernel_log = kernel.log");
    assert_string_equal(as_text(dumped_gpu(start_on_gpu("", "retries"))),
                        "{\"device\": \"0000:3b:00\", \"model\": \"Double H\", \"uuid\": "
                        "\"GPU-1234\", \"serial\": \"5678\", "
                        "\"memory_total\": 85899345920, \"memory_used\": 84825604096, "
                        "\"memory_of_process\": 32212254720, "
                        "\"corrected_errors\": 7, \"uncorrected_errors\": 0, \"remapped_rows\": 3, "
                        "\"remap_pending\": false, "
                        "\"remap_failed\": false, \"throttling\": \"power cap\", \"links\": 12, "
                        "\"links_up\": 11, \"recovery\": \"none\", \"problem\": null}");
    assert_found_nothing();
    assert_contains(shell("afterlog show --all --dir store"),
                    "GPU 0000:3b:00: Double H GPU-1234 5678; 79 GiB of 80 GiB in use");
    run(TROUBLES "null_pointer");
    assert_false(member_is_set(last_incident(), "gpus"));
}

TEST(a_gpu_that_is_unwell_says_so) {
    static const char *const rows[][2] = {
        {"hot", "gpu: GPU 0000:3b:00 is slowed down by: heat"},
        {"unmapped", "gpu_broken: GPU 0000:3b:00 has bad memory that it could not remap"},
        {"reboot", "gpu_broken: GPU 0000:3b:00 says that the node needs a reboot"},
        {"lost", "gpu_broken: GPU 0000:3b:00 is lost to its driver"},
    };
    start_with_nvml("");
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        dumped_gpu(start_on_gpu(rows[i][0], "retries"));
        assert_found(rows[i][1]);
    }
}

TEST(out_of_memory_says_who_held_it) {
    start_with_nvml("");
    assert_died_of(finish(start_on_gpu("", "retries in_vain")), SIGABRT);
    assert_found("gpu_memory: GPU 0000:3b:00 was out of memory when it asked for 2 GiB; of its "
                 "80 GiB, 1 GiB were "
                 "free, this process held 30 GiB and others 49 GiB");
}

TEST(a_stuck_driver_is_a_finding_and_gets_no_second_helper) {
    start_with_nvml("");
    struct process *process = start_on_gpu("stuck", "retries");
    dumped_gpu(process);
    assert_found("gpu: GPU 0000:3b:00 or its driver does not answer");
    assert_died_of(finish(process), SIGABRT);
    assert_found("gpu: GPU 0000:3b:00 or its driver does not answer");
    assert_string_equal(shell("pgrep -c -P %d afterlog-gpus", rig.collector->pid), "1\n");
}

TEST(xids_arrive_without_the_kernel_log_and_the_helper_ends_with_the_job) {
    start_with_nvml("kernel_log = off");
    struct process *process = start_on_gpu("", "retries");
    shell("echo 79 >xids");
    await_incidents("reason=error", 1);
    const json_t *fault = json_array_get(json_object_get(last_incident(), "gpu_faults"), 0);
    assert_member(fault, "code", "Xid 79");
    assert_member(fault, "recovery", "reboot");
    end_with(process, SIGKILL);
    shell("timeout 50 pidwait -P %d afterlog-gpus; test $? != 124", rig.collector->pid);
}

TEST(an_amd_gpu_is_read_from_sysfs) {
    need_adapter();
    shell("mkdir -p pci/drivers/amdgpu " AMD_GPU "/ras && cd " AMD_GPU
          " && echo 1000 >mem_info_vram_total && "
          "echo 400 >mem_info_vram_used && echo 'Double MI' >product_name && printf 'ue: 2\\nce: "
          "5\\n' >ras/umc_err_count && "
          "printf '0x00000001 : 0x00001000 : R\\n0x00000002 : 0x00001000 : F\\n' "
          ">ras/gpu_vram_bad_pages");
    skip_unless(mount("pci", "/sys/bus/pci", NULL, MS_BIND, NULL) == 0, "this kernel has no PCI");
    start_collector();
    const json_t *gpu = dumped_gpu(start_on_gpu("", "retries"));
    assert_member(gpu, "model", "Double MI");
    assert_number(gpu, "memory_used", 400);
    assert_number(gpu, "uncorrected_errors", 2);
    assert_number(gpu, "corrected_errors", 5);
    assert_number(gpu, "remapped_rows", 1);
    assert_found("gpu_broken: GPU 0000:3b:00 has bad memory");
}

#define MOUNTING(test) cmocka_unit_test_setup_teardown(test, rig_setup, unmount)

int main(void) {
    const struct CMUnitTest tests[] = {
        MOUNTING(a_healthy_gpu_is_described_and_gives_no_finding),
        MOUNTING(a_gpu_that_is_unwell_says_so),
        MOUNTING(out_of_memory_says_who_held_it),
        MOUNTING(a_stuck_driver_is_a_finding_and_gets_no_second_helper),
        MOUNTING(xids_arrive_without_the_kernel_log_and_the_helper_ends_with_the_job),
        MOUNTING(an_amd_gpu_is_read_from_sysfs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
