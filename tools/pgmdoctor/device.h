/* What a network card tells through ethtool, apart from the judgment of it. */
#ifndef PGMDOCTOR_DEVICE_H
#define PGMDOCTOR_DEVICE_H

#include "patient.h"

#include <linux/ethtool.h>

typedef enum feature_state {
    FEATURE_UNKNOWN,
    FEATURE_ON,
    FEATURE_OFF,
    FEATURE_ABSENT
} feature_state;

enum { FEATURE_GRO, FEATURE_SEGMENTATION, FEATURE_CHECKSUM, FEATURE_GATHER, FEATURE_COUNT };

typedef struct device {
    bool has_speed, has_ring, has_coalescing, has_pause;
    struct ethtool_cmd speed;
    struct ethtool_ringparam ring;
    struct ethtool_coalesce coalescing;
    struct ethtool_pauseparam pause;
    feature_state features[FEATURE_COUNT];
} device;

void judge_device(patient *self, const device *card);

#endif
