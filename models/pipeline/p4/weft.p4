// Weft's pipeline for the v1model architecture: IPv4 and IPv6 routing with
// weighted multipath, pins, and metered mirroring of coloured packets.
#include <core.p4>
#include <v1model.p4>

#include "gateway.p4"
#include "headers.p4"
#include "mirror.p4"
#include "parser.p4"
#include "routing.p4"

control WeftIngress(inout weft_headers_t hdr, inout weft_metadata_t meta,
                    inout standard_metadata_t std) {
    @name(".weft_configure") action configure(mac_t gateway_mac, bit<32> salt) {
        meta.gateway_mac = gateway_mac;
        meta.salt = salt;
    }

    // One entry. Until it is written the switch forwards nothing.
    @name(".weft_settings") table settings {
        key = { hdr.ethernet.isValid(): exact @name("is_ethernet"); }
        actions = { configure; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 1;
    }

    apply {
        if (settings.apply().miss) {
            mark_to_drop(std);
            return;
        }
        // A packet to RoCE's port need not be long enough to be RoCE.
        if ((std.parser_error != error.NoError && !meta.roce) || std.checksum_error == 1) {
            mark_to_drop(std);
            return;
        }
        if (hdr.arp.isValid() || hdr.nd.isValid()) {
            WeftGateway.apply(hdr, meta, std);
            return;
        }
        // IPv4 options are not parsed, so such packets are not forwarded.
        if (!(hdr.ipv4.isValid() && hdr.ipv4.ihl == 5) && !hdr.ipv6.isValid()) {
            mark_to_drop(std);
            return;
        }

        WeftRouting.apply(hdr, meta);
        if (meta.rule == RULE_NONE) {
            meta.drop_reason = DROP_NO_ROUTE;
        } else if (meta.ttl <= 1) {
            meta.drop_reason = DROP_TTL_EXPIRED;
        }
        WeftWatch.apply(meta, std);
        if (meta.drop_reason != FORWARDED) {
            mark_to_drop(std);
            return;
        }

        std.egress_spec = meta.port;
        hdr.ethernet.src = meta.gateway_mac;
        hdr.ethernet.dst = meta.next_mac;
        if (hdr.ipv4.isValid()) {
            hdr.ipv4.ttl = meta.ttl - 1;
        } else {
            hdr.ipv6.hop_limit = meta.ttl - 1;
        }
    }
}

V1Switch(WeftParser(), WeftVerifyChecksum(), WeftIngress(), WeftEgress(),
         WeftComputeChecksum(), WeftDeparser()) main;
