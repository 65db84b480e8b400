// Kinds of boxes, each with its intersection over union. A box without area overlaps nothing.
#pragma once

#include "core/math.cuh"

DEVICE f32 over_union(f32 shared, f32 area_a, f32 area_b) {
    return area_a > 0 && area_b > 0 ? shared / (area_a + area_b - shared) : 0.f;
}

/// Two corners, the lower one first. `Margin` is 1 where both are pixels inside the box. Boxes
/// further apart than `Reach` share nothing.
template <int Margin, int Reach> struct alignas(16) CornerBox {
    f32 x0, y0, x1, y1;

    DEVICE f32 area() const { return (x1 - x0 + Margin) * (y1 - y0 + Margin); }

    DEVICE f32 overlap(const CornerBox& other) const {
        const f32 width = fminf(x1, other.x1) - fmaxf(x0, other.x0);
        const f32 height = fminf(y1, other.y1) - fmaxf(y0, other.y0);
        if (width + Reach < 0 || height + Reach < 0)
            return 0.f;
        return over_union((width + Margin) * (height + Margin), area(), other.area());
    }
};

using RealBox = CornerBox<0, 0>;
using PixelBox = CornerBox<1, 0>;
using ReachingPixelBox = CornerBox<1, 1>;

/// A convex polygon. A rectangle gains at most one corner from each of four cuts.
struct Polygon {
    static constexpr int capacity = 8;
    f32 x[capacity], y[capacity];
    int corners;

    DEVICE void add(f32 new_x, f32 new_y) {
        if (corners < capacity) {
            x[corners] = new_x;
            y[corners++] = new_y;
        }
    }

    /// The part with x up to `limit`, turned by a quarter so that the next cut takes the next side.
    DEVICE Polygon cut_and_turn(f32 limit) const {
        Polygon rest{};
        for (int k = 0, previous = corners - 1; k < corners; previous = k++) {
            if ((x[k] <= limit) != (x[previous] <= limit)) {
                const f32 share = (limit - x[previous]) / (x[k] - x[previous]);
                rest.add(y[previous] + share * (y[k] - y[previous]), -limit);
            }
            if (x[k] <= limit)
                rest.add(y[k], -x[k]);
        }
        return rest;
    }

    DEVICE f32 area() const {
        f32 twice = 0;
        for (int k = 0, previous = corners - 1; k < corners; previous = k++)
            twice += x[previous] * y[k] - x[k] * y[previous];
        return fabsf(twice) / 2;
    }
};

/// Its width lies along (cos angle, sin angle).
struct RotatedBox {
    f32 x, y, width, height, angle;

    DEVICE f32 overlap(const RotatedBox& other) const {
        const f32 dx = other.x - x, dy = other.y - y;
        if (2 * hypotf(dx, dy) > hypotf(width, height) + hypotf(other.width, other.height))
            return 0.f;
        // In this box's own frame, its sides are parallel to the axes.
        const f32 centre_x = dx * cosf(angle) + dy * sinf(angle);
        const f32 centre_y = dy * cosf(angle) - dx * sinf(angle);
        const f32 cosine = cosf(other.angle - angle), sine = sinf(other.angle - angle);
        Polygon shared{};
        for (int k = 0; k < 4; ++k) {
            const f32 u = other.width * (k == 0 || k == 3 ? 0.5f : -0.5f);
            const f32 v = other.height * (k < 2 ? 0.5f : -0.5f);
            shared.add(centre_x + u * cosine - v * sine, centre_y + u * sine + v * cosine);
        }
        for (int side = 0; side < 4; ++side)
            shared = shared.cut_and_turn((side % 2 ? height : width) / 2);
        return over_union(shared.area(), width * height, other.width * other.height);
    }
};
