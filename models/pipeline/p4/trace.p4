// Follows a tenant's own packets. The first switch colours those that a task
// takes, every switch counts them, and the last one takes the colour off.
//
// The colour is a DSCP bit. Whose it is rides in the source MAC, which belongs
// to the fabric between two switches:
//
//    8 bits   TAG_LIVE or TAG_INJECTED
//    4 bits   the tasks that count the packet
//    4 bits   those of them that want copies
//   12 bits   the first switch
//   20 bits   a serial number
//
// So tasks can share a packet, identical packets can be told apart, and the last
// switch restores the header with no rule of the task's.
#ifndef WEFT_TRACE_P4
#define WEFT_TRACE_P4

#include "headers.p4"

// Both are locally administered and unicast.
const bit<8> TAG_LIVE     = 0x06;
const bit<8> TAG_INJECTED = 0x0a;

// A cell for each task, period and port, in that order.
const bit<32> TRACE_CELLS = TRACE_TASKS * 2 * 512;

#define WEFT_CELL(TASK, PORT) ((bit<32>) (2w##TASK ++ meta.period ++ PORT))

#define WEFT_COUNT(COUNTER, PORT)                                    \
    if (meta.counted[0:0] == 1) { COUNTER.count(WEFT_CELL(0, PORT)); } \
    if (meta.counted[1:1] == 1) { COUNTER.count(WEFT_CELL(1, PORT)); } \
    if (meta.counted[2:2] == 1) { COUNTER.count(WEFT_CELL(2, PORT)); } \
    if (meta.counted[3:3] == 1) { COUNTER.count(WEFT_CELL(3, PORT)); }

// Each task has a table to itself, so that every task which matches is heard.
#define WEFT_TASK_TABLE(NAME)                                \
    table NAME {                                             \
        key = { WEFT_FILTER_KEY }                            \
        actions = { sample; mark; @defaultonly NoAction; }   \
        const default_action = NoAction;                     \
        size = 1;                                            \
    }

// A packet that has the task's bit already is left alone and reported. The budget
// is kept here so that it holds with no controller. A register cannot be written
// over P4Runtime, so each run has a number, and a new one starts the count afresh.
#define WEFT_TAKE(TASK, TABLE)                                          \
    if (TABLE.apply().hit) {                                            \
        pace.execute_meter(TASK, paced);                                \
        if (meta.dscp & task_bit != 0) {                                \
            if (paced == METER_GREEN) {                                 \
                meta.clashed = meta.clashed | (1 << TASK);              \
            }                                                           \
        } else if (task_budget == 0) {                                  \
            meta.counted = meta.counted | (1 << TASK);                  \
            colour = colour | task_colour;                              \
        } else if (paced == METER_GREEN) {                              \
            spending.read(spent, TASK);                                 \
            if (spent[63:32] != task_run) {                             \
                spent = task_run ++ 32w0;                               \
            }                                                           \
            if (spent[31:0] < task_budget) {                            \
                spending.write(TASK, spent + 1);                        \
                meta.counted = meta.counted | (1 << TASK);              \
                meta.copied = meta.copied | (1 << TASK);                \
                colour = colour | task_colour;                          \
            }                                                           \
        }                                                               \
    }

// Finds out whose packet this is: from its tag if it comes from a switch or the
// controller, and from the tasks' filters if it comes from a host.
control WeftColour(in weft_headers_t hdr, inout weft_metadata_t meta,
                   in standard_metadata_t std) {
    bit<6>  task_bit = 0;
    bit<6>  task_colour = 0;
    bit<32> task_run = 0;
    bit<32> task_budget = 0;
    bit<12> origin = 0;

    @name(".weft_pace") meter(TRACE_TASKS, MeterType.packets) pace;
    @name(".weft_spending") register<bit<64>>(TRACE_TASKS) spending;
    @name(".weft_serial") register<bit<20>>(1) serials;

    @name(".weft_sample") action sample(bit<12> first, bit<32> run, bit<32> budget) {
        task_bit = meta.mirror_mask;
        task_colour = meta.mirror_mask;
        task_run = run;
        task_budget = budget;
        origin = first;
    }

    @name(".weft_mark") action mark(bit<1> odd) {
        task_bit = meta.period_mask;
        task_colour = meta.period_mask * (bit<6>) odd;
        task_budget = 0;
    }

    @name(".weft_trust") action trust() {}

    @name(".weft_trunk") table trunk {
        key = { std.ingress_port: exact @name("port"); }
        actions = { trust; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    @name(".weft_task0") WEFT_TASK_TABLE(task0)
    @name(".weft_task1") WEFT_TASK_TABLE(task1)
    @name(".weft_task2") WEFT_TASK_TABLE(task2)
    @name(".weft_task3") WEFT_TASK_TABLE(task3)

    apply {
        if (trunk.apply().hit) {
            bit<8> kind = hdr.ethernet.src[47:40];
            if (kind == TAG_LIVE || kind == TAG_INJECTED) {
                meta.injected = kind == TAG_INJECTED;
                meta.counted = hdr.ethernet.src[39:36];
                meta.copied = hdr.ethernet.src[35:32];
                meta.packet = hdr.ethernet.src[31:0];
            }
        } else if (!meta.probe) {
            bit<6>  colour = 0;
            bit<2>  paced;
            bit<64> spent;
            WEFT_TAKE(0, task0)
            WEFT_TAKE(1, task1)
            WEFT_TAKE(2, task2)
            WEFT_TAKE(3, task3)
            meta.dscp = meta.dscp | colour;
            if (meta.copied != 0) {
                bit<20> serial;
                serials.read(serial, 0);
                serials.write(0, serial + 1);
                meta.packet = origin ++ serial;
            }
        }
        if (meta.dscp & meta.period_mask != 0) {
            meta.period = 1;
        }
    }
}

// Counts a packet in, and into its queue. It passes the tag on to a switch, or
// gives a host the header that was sent.
control WeftTally(inout weft_headers_t hdr, inout weft_metadata_t meta,
                  in standard_metadata_t std) {
    @name(".weft_received") counter(TRACE_CELLS, CounterType.packets) received;
    @name(".weft_queued") counter(TRACE_CELLS, CounterType.packets) queued;

    apply {
        WEFT_COUNT(received, std.ingress_port)
        if (meta.drop_reason != FORWARDED) {
            return;
        }
        WEFT_COUNT(queued, meta.port)

        if (meta.rule != RULE_HOST) {
            bit<8> kind = meta.injected ? TAG_INJECTED : TAG_LIVE;
            hdr.ethernet.src = kind ++ meta.counted ++ meta.copied ++ meta.packet;
        } else {
            if (meta.copied != 0) {
                meta.dscp = meta.dscp & ~meta.mirror_mask;
            }
            if (meta.counted != meta.copied) {
                meta.dscp = meta.dscp & ~meta.period_mask;
            }
        }
        if (hdr.ipv4.isValid()) {
            hdr.ipv4.dscp = meta.dscp;
        } else {
            hdr.ipv6.dscp = meta.dscp;
        }
    }
}

// Counts a packet out of its queue. No host is sent one that it did not ask for.
control WeftDepart(in weft_metadata_t meta, inout standard_metadata_t std) {
    @name(".weft_sent") counter(TRACE_CELLS, CounterType.packets) sent;

    apply {
        WEFT_COUNT(sent, std.egress_port)
        if (meta.injected && meta.rule == RULE_HOST) {
            mark_to_drop(std);
        }
    }
}

#endif
