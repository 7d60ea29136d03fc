/* The records are invented, in the shapes that the drivers' sources print. */
#include "collectord/base/memory.h"
#include "collectord/daemon/monitors/gpu_record.h"
#include "collectord/daemon/monitors/kernel_record.h"
#include "collectord/model/gpu_fault_list.h"
#include "shm/base/text.h"
#include "tests/support/check.h"

#define XID "NVRM: Xid (PCI:0000:3b:00): "
#define AMD "amdgpu 0000:c1:00.0: amdgpu: "
#define OLD_AMD "[drm:amdgpu_job_timedout [amdgpu]] *ERROR* "
#define PAGE_FAULT "page fault (src_id:0 ring:24 vmid:3 pasid:32770"
#define TASK "app pid 4242 thread app:cs0 pid 4243"

/* "KIND|DEVICE|PID", and for a fault "|CODE|BLAME". */
static const char *described(const char *text) {
    static const char *const kinds[] = {"", "fault", "opening", "process", "address"};
    static char out[256];
    char device[GPU_FAULT_NAME_SIZE];
    char code[GPU_FAULT_NAME_SIZE];
    struct gpu_fault fault;
    enum gpu_record record = gpu_record_parse(text, &fault);
    if (record == GPU_RECORD_NONE)
        return "";
    int length =
        sprintf(out, "%s|%s|%d", kinds[record], gpu_device_name(fault.device, device), fault.pid);
    if (record == GPU_RECORD_FAULT || record == GPU_RECORD_OPENING)
        sprintf(out + length, "|%s|%s", gpu_fault_code_name(&fault, code),
                blame_names[gpu_fault_kind(&fault)->blame]);
    return out;
}

static void assert_all_described(const char *const rows[][2], size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(described(rows[i][0]), rows[i][1]) != 0)
            fail_msg("%s\ngives \"%s\", not \"%s\"", rows[i][0], described(rows[i][0]), rows[i][1]);
}

TEST(every_form_of_xid_is_read) {
    static const char *const rows[][2] = {
        {XID "31, pid=4242, name=python, Ch 00000008", "fault|0000:3b:00|4242|Xid 31|program"},
        {XID "13, pid=4242, Graphics Exception", "fault|0000:3b:00|4242|Xid 13|program"},
        {XID "43, pid='4242', name=a, Ch 8", "fault|0000:3b:00|4242|Xid 43|program"},
        {XID "79, pid='<unknown>', name=<unknown>, gone", "fault|0000:3b:00|0|Xid 79|hardware"},
        {XID "79, GPU has fallen off the bus.", "fault|0000:3b:00|0|Xid 79|hardware"},
        {XID "119, Timeout, pid=7", "fault|0000:3b:00|0|Xid 119|driver"},
        {XID "45, pid=9, name=a, caused by previous Xid 48",
         "fault|0000:3b:00|9|Xid 45|consequence"},
        {XID "109, pid=99999999999, name=a, x", "fault|0000:3b:00|0|Xid 109|either"},
        {XID "63, Row Remapper", "fault|0000:3b:00|0|Xid 63|none"},
        {XID "145, RLW_CTRL Nonfatal XC0 i0 Link 00", "fault|0000:3b:00|0|Xid 145|none"},
        {XID "145, RLW_CTRL Fatal XC0 i0 Link 00", "fault|0000:3b:00|0|Xid 145|hardware"},
        {XID "48, pid=9, name=a Nonfatal b, x", "fault|0000:3b:00|9|Xid 48|hardware"},
        {XID "335, new", "fault|0000:3b:00|0|Xid 335|unknown"},
        {XID "0, new", "fault|0000:3b:00|0|Xid 0|unknown"},
        {"NVRM: Xid (0000:01:00): 31, Ch 0000000b", "fault|0000:01:00|0|Xid 31|program"},
        {"NVRM: Xid (PCI:10de0:AF:1c): 8, x", "fault|10de0:af:1c|0|Xid 8|either"},
        {"NVRM: Xid (PCI:0000:3b:00 GPU-I:05): 94, pid=7, name=a, x",
         "fault|0000:3b:00|7|Xid 94|hardware"},
        {"NVRM: Xid (PCI:0000:3b:00 GPU-I:05 GPU-CI:00): 94, x",
         "fault|0000:3b:00|0|Xid 94|hardware"},
    };
    assert_all_described(rows, ARRAY_SIZE(rows));
}

TEST(every_form_of_amdgpu_record_is_read) {
    static const char *const rows[][2] = {
        {AMD "[gfxhub0] no-retry " PAGE_FAULT ", for process " TASK ")",
         "opening|0000:c1:00|4242|page fault|program"},
        {AMD "[mmhub0] retry " PAGE_FAULT ", for process  pid 0 thread  pid 0)",
         "opening|0000:c1:00|0|page fault|program"},
        {AMD "[gfxhub] " PAGE_FAULT ")", "opening|0000:c1:00|0|page fault|program"},
        {"amdgpu 0000:c1:00.0: [gfxhub] VMC " PAGE_FAULT ")",
         "opening|0000:c1:00|0|page fault|program"},
        {AMD " in process " TASK, "process|0000:c1:00|4242"},
        {AMD " for process " TASK ")", "process|0000:c1:00|4242"},
        {AMD " Process " TASK, "process|0000:c1:00|4242"},
        {AMD "Process information: process " TASK, "process|0000:c1:00|4242"},
        {AMD "  in page starting at address 0x00007f3a00000000 from client 27",
         "address|0000:c1:00|0"},
        {AMD "ring gfx_0.0.0 timeout, signaled seq=10, emitted seq=12",
         "opening|0000:c1:00|0|ring timeout|either"},
        {AMD "ring sdma0 timeout, but soft recovered", "opening|0000:c1:00|0|ring timeout|either"},
        {OLD_AMD "ring gfx timeout, signaled seq=1, emitted seq=2",
         "opening||0|ring timeout|either"},
        {OLD_AMD "Process information: process " TASK, "process||4242"},
        {AMD "GPU reset begin!", "fault|0000:c1:00|0|reset|consequence"},
        {"amdgpu 0000:c1:00.0: GPU reset begin!. Source:  1",
         "fault|0000:c1:00|0|reset|consequence"},
        {AMD "GPU reset(2) failed with error -62", "fault|0000:c1:00|0|reset failed|hardware"},
        {AMD "{1}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!",
         "fault|0000:c1:00|0|uncorrectable error|hardware"},
        {AMD "{3} socket: 0, die: 1, 2 new uncorrectable hardware errors detected in umc block",
         "fault|0000:c1:00|0|uncorrectable error|hardware"},
    };
    assert_all_described(rows, ARRAY_SIZE(rows));
}

TEST(a_records_own_words_decide_its_recovery) {
    static const char *const rows[][2] = {
        {"NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.", "Xid 79 hardware reboot, all"},
        {"NVRM: The NVIDIA GPU 0000:3b:00.0\\x0aNVRM: (PCI ID: 10de:2901) installed in this system "
         "has\\x0aNVRM: fallen off the bus",
         "Xid 79 hardware reboot, all"},
        {XID "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)",
         "Xid 154 hardware reboot, all"},
        {XID "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)",
         "Xid 154 hardware reset, all"},
        {XID "154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)",
         "Xid 154 consequence none"},
        {XID "145, pid=77, name=a, RLW_SRC_TRACK Nonfatal XC1 i0 Link 03",
         "Xid 145 hardware restart, all"},
        {XID "145, pid=77, name=a Nonfatal XC1 , RLW_CTRL Nonfatal XC0 i0", "Xid 145 none none"},
        {XID "119, pid=77, name=a, Timeout after 6s", "Xid 119 driver reset, all"},
        {XID "63, Row Remapper: New row (0x3e9e4c540) marked for remapping, reset gpu to activate.",
         "Xid 63 none reset"},
        {XID "94, pid=7, name=a, Contained: SM (0x1). RST: No, D-RST: No",
         "Xid 94 hardware restart"},
        {XID "94, pid=7, name=a, Contained: SM (0x1). RST: No, D-RST: Yes",
         "Xid 94 hardware reset"},
        {XID "156, Resource Retirement Event", "Xid 156 none reset"},
        {XID "167, PCIE_FATAL_TIMEOUT", "Xid 167 hardware reset, all"},
        {XID "169, Internal micro-controller halt", "Xid 169 driver reset, all"},
        {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 LTSSM Fault Up",
         "SXid 20034 hardware reset, all"},
        {"nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress",
         "SXid 12028 none none"},
        {AMD "1 uncorrectable hardware errors detected in umc block",
         "uncorrectable error hardware reset, all"},
        {AMD "socket: 0, die: 0 1 uncorrectable hardware errors detected in umc block",
         "uncorrectable error hardware reset, all"},
        {AMD "MES might be in unrecoverable state, issue a GPU reset",
         "scheduler hang driver restart, all"},
        {AMD
         "[gfxhub] page fault (src_id:0 ring:169 vmid:0 pasid:0, for process  pid 0 thread  pid 0)",
         "page fault driver restart"},
        {AMD "GPU reset for gfx RAS poison consumption is issued!", "poison hardware restart, all"},
        {AMD "{2} socket: 0, die: 0, 1 new deferred hardware errors detected in umc block",
         "deferred error none none"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        struct gpu_fault fault;
        char code[GPU_FAULT_NAME_SIZE];
        if (gpu_record_parse(rows[i][0], &fault) == GPU_RECORD_NONE)
            fail_msg("not read: %s", rows[i][0]);
        const struct gpu_fault_kind *kind = gpu_fault_kind(&fault);
        auto_free char *text =
            string_printf("%s %s %s%s", gpu_fault_code_name(&fault, code), blame_names[kind->blame],
                          recovery_names[kind->recovery], kind->hits_device ? ", all" : "");
        assert_string_equal(text, rows[i][1]);
    }
}

TEST(other_records_and_names_that_imitate_a_driver_are_not_believed) {
    static const char *const rows[][2] = {
        {"", ""},
        {XID, ""},
        {XID "-1, x", ""},
        {XID "99999999999, x", ""},
        {"NVRM: Xid (PCI:0000:3b): 79, x", ""},
        {"NVRM: GPU at PCI:0000:3b:00: GPU-1234", ""},
        {"audit: type=1400 name=\"" XID "79, x\"", ""},
        {"NVRM: GPU 0000:3b:00.0: RmInitAdapter succeeded", ""},
        {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Severity 1 Engine instance 30", ""},
        {AMD "ring gfx_0.0.0 uses VM inv eng 0 on hub 0", ""},
        {AMD "GPU reset(2) succeeded!", ""},
        {AMD "2 uncorrectable hardware errors detected in total in umc block", ""},
        {AMD "socket: 0, die: 1, 2 new correctable hardware errors detected in umc block", ""},
        {AMD " Process a pid 1 thread pid 4242 thread b pid 4243", "process|0000:c1:00|4243"},
        {AMD " Process a pid 4242 thread  pid 1 thread b pid 4243", "process|0000:c1:00|4243"},
        {AMD " Process a pid 1 pid 4242 thread b pid pid 4243", "process|0000:c1:00|4242"},
    };
    assert_all_described(rows, ARRAY_SIZE(rows));
}

TEST(each_prefix_is_skipped_and_only_the_kernel_is_heard) {
    static const char *const prefixes[] = {"",
                                           "4,901,1000,-;",
                                           "3,1,2,c,caller=T7;",
                                           "[   12.345678] ",
                                           "<4>[12.345678] ",
                                           "[Fri Dec 25 10:15:02 2026] ",
                                           "2026-12-25T10:15:02,123456+00:00 ",
                                           "Dec 25 10:15:02 n1 kernel: ",
                                           "2026-12-25T10:15:02.1+00:00 n1 kernel: [12.345678] "};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        auto_free char *xid = concat(prefixes[i], XID "79, a; b", NULL);
        auto_free char *timeout = concat(prefixes[i], OLD_AMD "ring", NULL);
        assert_string_equal(kernel_record_text(xid, false), XID "79, a; b");
        assert_string_equal(kernel_record_text(timeout, false), OLD_AMD "ring");
    }
    assert_string_equal(kernel_record_text("7,1,2,-;text", true), "text");
    assert_null(kernel_record_text("8,1,2,-;" XID "79, x", true));
    assert_null(kernel_record_text("12,1,2,-;" XID "79, x", false));
    assert_null(kernel_record_text("<12>" XID "79, x", false));
    assert_null(kernel_record_text(XID "79, x", true));
    assert_string_equal(described(kernel_record_text(
                            "Dec 25 10:15:02 n1 sshd[7]: user kernel: " XID "79, x", false)),
                        "");
}

#define START_NS (1800000000 * NS_PER_SECOND)

static bool add(struct gpu_fault_list *list, unsigned xid, bool is_inferred, int64_t second) {
    return gpu_fault_list_add(list, &(struct gpu_fault){.code = xid, .device = 1}, is_inferred,
                              START_NS + second * NS_PER_SECOND);
}

static const char *codes_at(const struct gpu_fault_list *list, int64_t second) {
    static char buffer[512];
    struct text codes = text_over(buffer, sizeof buffer);
    auto_summary struct summary *summary = record_new(&summary_record);
    summary->time_ns = START_NS + second * NS_PER_SECOND;
    summary_set_gpu_faults(summary, list);
    for (size_t i = 0; i < summary->gpu_fault_count; i++)
        text_append(&codes, summary->gpu_faults[i].code + strlen("Xid"));
    return buffer;
}

TEST(a_fault_belongs_to_incidents_near_its_time_and_a_guess_to_fewer) {
    struct gpu_fault_list list = {0};
    add(&list, 31, false, 0);
    add(&list, 13, true, 0);
    add(&list, 79, true, 0);
    assert_string_equal(codes_at(&list, -11), "");
    assert_string_equal(codes_at(&list, -9), " 31 13 79");
    assert_string_equal(codes_at(&list, 59), " 31 13 79");
    assert_string_equal(codes_at(&list, 61), " 31 79");
    assert_string_equal(codes_at(&list, 3601), "");
    gpu_fault_list_done(&list);
}

TEST(a_full_list_makes_room_for_the_hardware_and_for_a_later_burst) {
    struct gpu_fault_list list = {0};
    for (unsigned i = 0; i < GPU_FAULTS_KEPT; i++)
        assert_true(add(&list, 300 + i, false, 0));
    assert_false(add(&list, 300, false, 1));
    assert_false(add(&list, 31, false, 1));
    assert_true(add(&list, 79, false, 1));
    assert_contains(codes_at(&list, 1), " 300 301");
    assert_contains(codes_at(&list, 1), " 314 79");
    assert_true(add(&list, 31, false, 100));
    assert_int_equal(list.count, GPU_FAULTS_KEPT);
    gpu_fault_list_done(&list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_xid_is_read),
        cmocka_unit_test(every_form_of_amdgpu_record_is_read),
        cmocka_unit_test(a_records_own_words_decide_its_recovery),
        cmocka_unit_test(other_records_and_names_that_imitate_a_driver_are_not_believed),
        cmocka_unit_test(each_prefix_is_skipped_and_only_the_kernel_is_heard),
        cmocka_unit_test(a_fault_belongs_to_incidents_near_its_time_and_a_guess_to_fewer),
        cmocka_unit_test(a_full_list_makes_room_for_the_hardware_and_for_a_later_burst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
