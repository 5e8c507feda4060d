// Samples the packets that a switch forwards, at random, so that the controller
// can find the large flows. Each switch samples for itself and changes nothing.
//
// The odds follow the traffic: about SURVEY_QUOTA packets of each window are
// taken, however many there are, and each copy says out of how many.
#ifndef WEFT_SURVEY_P4
#define WEFT_SURVEY_P4

#include "headers.p4"

const bit<32> SURVEY_QUOTA = 16;

// This stands for the odds of a packet that the controller injected to learn a path.
const bit<32> SURVEY_INJECTED = 0xffffffff;

control WeftSurvey(inout weft_metadata_t meta, in standard_metadata_t std) {
    @name(".weft_window_began") register<bit<48>>(1) window_began;
    // The packets of this window so far, and of the last.
    @name(".weft_window_packets") register<bit<32>>(2) window_packets;
    @name(".weft_samples") meter(1, MeterType.packets) samples;

    apply {
        bit<32> among = 0;
        if (meta.injected) {
            if (meta.counted == 0) {
                among = SURVEY_INJECTED;
            }
        } else if (meta.survey_window != 0 && !meta.probe && meta.drop_reason == FORWARDED) {
            bit<48> began;
            bit<32> now;
            bit<32> before;
            window_began.read(began, 0);
            window_packets.read(now, 0);
            window_packets.read(before, 1);
            if (std.ingress_global_timestamp - began >= (bit<48>) meta.survey_window) {
                before = now;
                now = 0;
                window_began.write(0, std.ingress_global_timestamp);
                window_packets.write(1, before);
            }
            now = now + 1;
            window_packets.write(0, now);

            among = now > before ? now : before;
            among = among > SURVEY_QUOTA ? among : SURVEY_QUOTA;
            bit<32> draw;
            random(draw, 0, among - 1);
            if (draw >= SURVEY_QUOTA) {
                among = 0;
            }
        }
        if (among != 0) {
            bit<2> colour;
            samples.execute_meter(0, colour);
            if (colour == METER_GREEN) {
                meta.among = among;
            }
        }
    }
}

#endif
