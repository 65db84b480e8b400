// The recurrence of RNN, GRU and LSTM, after a matmul has projected the inputs of all steps.
#pragma once

#include "core/reduce.cuh"
#include "core/tensor_cores.cuh"

enum class Cell { rnn, gru, gru_linear_before_reset, lstm, lstm_coupled };
enum class Activation { sigmoid, tanh, relu };

template <Activation Kind, class T> DEVICE T activate(T x) {
    return Kind == Activation::sigmoid ? sigmoid(x)
           : Kind == Activation::tanh  ? tanh(x)
                                       : maximum(x, T(0));
}

/// `Lanes` threads share each hidden unit, for `Items` of the batch at a time. A pass runs
/// `stages_per_pass` stages: more than one only if a `Cluster` of blocks holds all the units. A
/// stage is a step, or half of one for a GRU that must know every reset gate first. Unless `Pitch`
/// is 0, a block keeps its weights in shared memory, in rows of that length.
///
/// result    [steps + 2, batch, directions, hidden]: each step's output, the last state, and the
///           cell state or the reset state
/// projected [batch, steps, directions, gates, hidden], with gates f i c o, or z r h
/// weights   [directions, gates, hidden, hidden]
/// extra     [directions, 3, hidden]: the peepholes i o f, or first the bias under the reset gate
template <Cell Kind, Activation F, Activation G, Activation H, int Lanes, int Items, int Cluster,
          int Pitch, class T>
DEVICE void recur(T* result, const T* projected, const T* weights, const T* extra,
                  const T* first_state, const T* first_cell, const i64* lengths, i64 steps,
                  i64 batch, i64 directions, i64 hidden, i64 reversed, i64 clip_bits,
                  i64 stages_per_pass, i64 pass = 0) {
    constexpr bool is_lstm = Kind == Cell::lstm || Kind == Cell::lstm_coupled;
    constexpr int gates = is_lstm ? 4 : Kind == Cell::rnn ? 1 : 3;
    constexpr int phases = Kind == Cell::gru ? 2 : 1;
    const T clip = T(__longlong_as_double(clip_bits));
    const auto clipped = [clip](T x) { return clamp(x, -clip, clip); };

    const i64 units = blockDim.x / Lanes,
              parts = Cluster > 1 ? Cluster : (hidden + units - 1) / units;
    const i64 own_unit = blockIdx.x % parts * units + threadIdx.x / Lanes;
    // Spare threads repeat the last unit, since all must reach the shuffles.
    const i64 unit = minimum(own_unit, hidden - 1), lane = threadIdx.x % Lanes;
    const i64 direction = blockIdx.x / parts % directions;
    const i64 first_item = blockIdx.x / parts / directions * Items;
    const bool backward = direction == 1 || reversed != 0;
    const i64 plane = batch * directions * hidden;
    T* const last_state = result + steps * plane;
    T* const cell = last_state + plane;
    weights += (direction * gates * hidden + unit) * hidden;
    extra += direction * 3 * hidden + unit;
    T* const kept = reinterpret_cast<T*>(dynamic_shared) + threadIdx.x / Lanes * Pitch;
    for (int gate = 0; Pitch != 0 && gate < gates; ++gate)
        for (int j = lane; j < hidden; j += Lanes)
            kept[gate * units * Pitch + j] = weights[gate * hidden * hidden + j];

    for (i64 stage = pass * stages_per_pass; stage < (pass + 1) * stages_per_pass; ++stage) {
        const i64 step = stage / phases;
        const bool resetting = phases == 2 && stage % 2 == 0;
        // Null where the item does not exist or its sequence has ended.
        const T* state[Items];
        i64 row[Items], time[Items];
#pragma unroll
        for (int k = 0; k < Items; ++k) {
            const i64 length =
                first_item + k < batch ? clamp(lengths[first_item + k], i64(0), steps) : 0;
            row[k] = ((first_item + k) * directions + direction) * hidden;
            time[k] = backward && step < length ? length - 1 - step : step;
            state[k] = step >= length ? nullptr
                       : step == 0    ? first_state + row[k]
                                      : result + (time[k] + (backward ? 1 : -1)) * plane + row[k];
        }

        T sums[Items][gates] = {};
        for (i64 j = lane; j < hidden; j += Lanes) {
#pragma unroll
            for (int gate = 0; gate < gates; ++gate) {
                if (phases == 2 && resetting != (gate == 1))
                    continue;
                const T weight = Pitch != 0 ? kept[gate * units * Pitch + j]
                                            : weights[gate * hidden * hidden + j];
#pragma unroll
                for (int k = 0; k < Items; ++k)
                    if (state[k])
                        sums[k][gate] =
                            fma(weight, phases == 2 && gate == 2 ? cell[row[k] + j] : state[k][j],
                                sums[k][gate]);
            }
        }

#pragma unroll
        for (int k = 0; k < Items; ++k) {
            if (first_item + k >= batch)
                continue;
            T* const sum = sums[k];
#pragma unroll
            for (int gate = 0; gate < gates; ++gate)
                sum[gate] = reduce_row<Sum, Lanes>(sum[gate]);
            if (lane != 0 || unit != own_unit)
                continue;
            const i64 own = row[k] + unit;
            if (step == 0 && (is_lstm || !state[k])) {
                last_state[own] = first_state[own];
                cell[own] = first_cell[own];
            }
            if (!state[k]) {
                if (step < steps)
                    result[step * plane + own] = 0;
                continue;
            }
            const T* const input =
                projected + unit +
                (((first_item + k) * steps + time[k]) * directions + direction) * gates * hidden;
            const auto total = [&](int gate, T more = 0) {
                return clipped(input[gate * hidden] + sum[gate] + more);
            };
            T next;
            if constexpr (is_lstm) {
                // Without peepholes, an infinite cell state must not spoil the gates.
                const auto peep = [&](int which) {
                    return extra[which * hidden] == 0 ? T(0) : extra[which * hidden] * cell[own];
                };
                const T forget = activate<F>(total(0, peep(2)));
                const T admit = Kind == Cell::lstm ? activate<F>(total(1, peep(0))) : 1 - forget;
                cell[own] = forget * cell[own] + admit * activate<G>(total(2));
                next = activate<F>(total(3, peep(1))) * activate<H>(cell[own]);
            } else if constexpr (Kind == Cell::rnn) {
                next = activate<F>(total(0));
            } else {
                if (resetting) {
                    cell[own] = activate<F>(total(1)) * state[k][unit];
                    continue;
                }
                if constexpr (Kind == Cell::gru_linear_before_reset)
                    sum[2] = activate<F>(total(1)) * (sum[2] + extra[0]);
                const T keep = activate<F>(total(0));
                next = (1 - keep) * activate<G>(total(2)) + keep * state[k][unit];
            }
            last_state[own] = result[time[k] * plane + own] = next;
        }
        meet_in_cluster<Cluster>();
    }
}
