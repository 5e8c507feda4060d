// The operator's own drops: the ACL, its policers, and the ports' MTUs.
#ifndef WEFT_POLICY_P4
#define WEFT_POLICY_P4

#include "headers.p4"

control WeftPolicy(inout weft_metadata_t meta, in standard_metadata_t std) {
    bool    denied = false;
    bool    policed = false;
    bit<8>  policer = 0;
    bit<32> largest_frame = 0xffffffff;

    @name(".weft_policers") meter(64, MeterType.bytes) policers;

    @name(".weft_permit") action permit() {}

    @name(".weft_deny") action deny(bit<16> rule) {
        meta.acl_rule = rule;
        denied = true;
    }

    @name(".weft_police") action police(bit<16> rule, bit<8> index) {
        meta.acl_rule = rule;
        policed = true;
        policer = index;
    }

    @name(".weft_acl") table acl {
        key = { WEFT_FILTER_KEY }
        actions = { permit; deny; police; @defaultonly NoAction; }
        const default_action = NoAction;
        // Twice the config's limit, since new rules go in before the old come out.
        size = 512;
    }

    @name(".weft_limit") action limit(bit<16> mtu) {
        largest_frame = ETHERNET_BYTES + (bit<32>) mtu;
    }

    @name(".weft_mtu") table mtus {
        key = { meta.port: exact @name("port"); }
        actions = { limit; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 512;
    }

    apply {
        // A probe that a rule dropped would be blamed on a link or a switch.
        if (!meta.probe) {
            acl.apply();
            mtus.apply();
        }
        if (denied) {
            meta.drop_reason = DROP_DENIED;
        } else if (meta.rule == RULE_NONE) {
            meta.drop_reason = DROP_NO_ROUTE;
        } else if (meta.ttl <= 1) {
            meta.drop_reason = DROP_TTL_EXPIRED;
        } else if (std.packet_length > largest_frame) {
            meta.drop_reason = DROP_TOO_BIG;
        } else if (policed) {
            bit<2> colour;
            policers.execute_meter((bit<32>) policer, colour);
            if (colour != METER_GREEN) {
                meta.drop_reason = DROP_POLICED;
            }
        }
    }
}

#endif
