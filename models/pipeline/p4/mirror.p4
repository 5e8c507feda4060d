// Sends the controller a copy of each coloured packet that a task watches, as
// far as the task's meter allows. A dropped packet is copied at ingress. A
// forwarded one is copied at egress, where its queue depth is known and where
// the copy proves that it got through the queue.
#ifndef WEFT_MIRROR_P4
#define WEFT_MIRROR_P4

#include "headers.p4"
#include "trace.p4"

// The probes have the first meter, and each trace task one of the rest.
#define WEFT_ASK(TASK)                                          \
    if (meta.copied[TASK:TASK] == 1) {                          \
        copies.execute_meter(1 + TASK, colour);                 \
        meta.watched = meta.watched || colour == METER_GREEN;   \
    }

control WeftWatch(inout weft_metadata_t meta, in standard_metadata_t std) {
    bit<2> colour = 0;

    @name(".weft_copies") meter(1 + TRACE_TASKS, MeterType.packets) copies;

    @name(".weft_watch") action watch() {
        copies.execute_meter(0, colour);
        meta.watched = colour == METER_GREEN;
    }

    @name(".weft_mirror") table mirror {
        key = {
            meta.dscp:     ternary @name("dscp");
            meta.src:      ternary @name("src");
            meta.dst:      ternary @name("dst");
            meta.protocol: ternary @name("protocol");
            meta.src_port: ternary @name("src_port");
            meta.dst_port: ternary @name("dst_port");
        }
        actions = { watch; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 256;
    }

    apply {
        // A packet clashes or dies only once, so the pace of its first switch
        // bounds those copies. The meter is for loops, and for many first switches.
        if (meta.clashed != 0 || (meta.copied != 0 && meta.drop_reason != FORWARDED)) {
            meta.watched = true;
        } else if (meta.counted != 0) {
            WEFT_ASK(0)
            WEFT_ASK(1)
            WEFT_ASK(2)
            WEFT_ASK(3)
        } else if (!meta.injected) {
            mirror.apply();
        }
        // Another's copy does for the sample too.
        meta.watched = meta.watched || meta.among != 0;
        if (!meta.watched) {
            return;
        }
        meta.ingress_port = std.ingress_port;
        meta.timestamp = std.ingress_global_timestamp;
        meta.length = std.packet_length;
        if (meta.drop_reason != FORWARDED) {
            meta.stage = STAGE_INGRESS;
            meta.egress_port = meta.port;
            clone_preserving_field_list(CloneType.I2E, COPY_SESSION, COPY_FIELDS);
        }
    }
}

control WeftEgress(inout weft_headers_t hdr, inout weft_metadata_t meta,
                   inout standard_metadata_t std) {
    apply {
        if (meta.stage != 0 && std.instance_type != 0) {
            hdr.copy = {
                meta.stage, meta.drop_reason, (bit<16>) meta.ingress_port,
                (bit<16>) meta.egress_port, meta.rule, meta.acl_rule,
                (bit<8>) meta.copied, (bit<8>) meta.clashed, meta.packet, meta.among,
                meta.queue_depth, meta.timestamp, meta.length
            };
            // BMv2 refuses a clone session that truncates.
            truncate(COPY_HEADER_BYTES + COPY_FRAME_BYTES);
            return;
        }
        if (meta.watched) {
            meta.stage = STAGE_EGRESS;
            meta.egress_port = std.egress_port;
            meta.queue_depth = (bit<32>) std.enq_qdepth;
            clone_preserving_field_list(CloneType.E2E, COPY_SESSION, COPY_FIELDS);
        }
        if (meta.counted != 0 || meta.injected) {
            WeftDepart.apply(meta, std);
        }
    }
}

#endif
