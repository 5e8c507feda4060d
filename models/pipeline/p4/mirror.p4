// Sends the controller a copy of each coloured packet that a task watches, as
// far as the task's meter allows. A dropped packet is copied at ingress. A
// forwarded one is copied at egress, where its queue depth is known and where
// the copy proves that it got through the queue.
#ifndef WEFT_MIRROR_P4
#define WEFT_MIRROR_P4

#include "headers.p4"

const bit<2> METER_GREEN = 0;

control WeftWatch(inout weft_metadata_t meta, in standard_metadata_t std) {
    @name(".weft_copies") meter(256, MeterType.packets) copies;

    @name(".weft_watch") action watch(bit<8> task) {
        bit<2> colour;
        copies.execute_meter((bit<32>) task, colour);
        meta.watched = colour == METER_GREEN;
        meta.task = (bit<16>) task;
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
        mirror.apply();
        if (!meta.watched) {
            return;
        }
        meta.ingress_port = std.ingress_port;
        meta.timestamp = std.ingress_global_timestamp;
        meta.length = std.packet_length;
        if (meta.drop_reason != FORWARDED) {
            meta.stage = STAGE_INGRESS;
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
                (bit<16>) meta.egress_port, meta.rule, meta.task,
                meta.queue_depth, meta.timestamp, meta.length
            };
            // BMv2 refuses a clone session that truncates.
            truncate(COPY_HEADER_BYTES + COPY_FRAME_BYTES);
        } else if (meta.watched) {
            meta.stage = STAGE_EGRESS;
            meta.egress_port = std.egress_port;
            meta.queue_depth = (bit<32>) std.enq_qdepth;
            clone_preserving_field_list(CloneType.E2E, COPY_SESSION, COPY_FIELDS);
        }
    }
}

#endif
