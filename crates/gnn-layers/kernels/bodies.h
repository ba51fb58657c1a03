// The GPU kernels, written once for CUDA, Metal and the emulator, whose headers define the macros.
// The Rust function that launches a kernel documents its formula.
//
// Matrices are row-major and outputs start as zeros. Each value is written by one thread, which sums
// in a fixed order: there are no atomics, so results are deterministic.

// `kind` is the Rust enum `Activation`: identity, ReLU, leaky ReLU, ELU, sigmoid.
HELPER float apply_activation(uint kind, float x) {
    if (kind == 1) return fmax(x, 0.0f);
    if (kind == 2) return fmax(x, 0.01f * x);
    if (kind == 3) return x > 0.0f ? x : exp(x) - 1.0f;
    if (kind == 4) return 1.0f / (1.0f + exp(fmin(-x, 87.0f)));
    return x;
}

HELPER float derivative_from_output(uint kind, float y) {
    if (kind == 1) return y > 0.0f ? 1.0f : 0.0f;
    if (kind == 2) return y > 0.0f ? 1.0f : 0.01f;
    if (kind == 3) return y > 0.0f ? 1.0f : y + 1.0f;
    if (kind == 4) return y * (1.0f - y);
    return 1.0f;
}

HELPER float sigmoid(float x) { return apply_activation(4, x); }

HELPER float softplus(float x) { return fmax(x, 0.0f) + log(1.0f + exp(-fabs(x))); }

HELPER float inner_product(READ(float) a, READ(float) b, uint width) {
    float sum = 0.0f;
    for (uint index = 0; index < width; ++index) sum += a[index] * b[index];
    return sum;
}

HELPER void update_adam(WRITE(float) weight, WRITE(float) first_moment, WRITE(float) second_moment, float gradient, float step_size, float bias_correction) {
    *first_moment = 0.9f * *first_moment + 0.1f * gradient;
    *second_moment = 0.999f * *second_moment + 0.001f * gradient * gradient;
    *weight -= step_size * *first_moment / (sqrt(*second_moment * bias_correction) + 1e-8f);
}

// One thread per output element, so that memory accesses are coalesced.
KERNEL(sparse_product, READ(uint) offsets, READ(uint) indices, READ(float) values, READ(float) dense,
       WRITE(float) output, VALUE(uint) width) {
    THREAD(id);
    const offset row = id / width, column = id % width;
    float sum = 0.0f;
    for (uint index = offsets[row]; index < offsets[row + 1]; ++index) sum += values[index] * dense[(offset)indices[index] * width + column];
    output[id] = sum;
}

KERNEL(subtract_sparse, READ(uint) offsets, READ(uint) indices, READ(float) values, READ(float) dense,
       WRITE(float) output, VALUE(uint) width, VALUE(uint) first_row) {
    THREAD(id);
    const offset row = first_row + id / width, column = id % width;
    uint low = offsets[row], high = offsets[row + 1];
    while (low < high) {
        const uint middle = low + (high - low) / 2;
        if (indices[middle] < column) low = middle + 1; else high = middle;
    }
    output[id] = dense[id] - (low < offsets[row + 1] && indices[low] == column ? values[low] : 0.0f);
}

KERNEL(dot_lanes, READ(float) a, READ(float) b, WRITE(float) output, VALUE(uint) row_count, VALUE(uint) width) {
    THREAD(lane);
    float sum = 0.0f;
    for (offset index = lane; index < (offset)row_count * width; index += thread_count) sum += a[index] * b[index];
    output[lane] = sum;
}

KERNEL(activate, READ(float) x, READ(float) bias, WRITE(float) output, VALUE(uint) bias_width, VALUE(uint) kind) {
    THREAD(id);
    output[id] = apply_activation(kind, x[id] + (bias_width > 0 ? bias[id % bias_width] : 0.0f));
}

KERNEL(activate_backward, READ(float) y, READ(float) gradient, WRITE(float) output, VALUE(uint) kind) {
    THREAD(id);
    output[id] = gradient[id] * derivative_from_output(kind, y[id]);
}

KERNEL(scale_rows, READ(float) x, READ(float) factors, WRITE(float) output, VALUE(uint) width, VALUE(uint) stride) {
    THREAD(id);
    output[id] = x[id] * factors[id / width * stride];
}

KERNEL(normalize_rows, READ(float) x, WRITE(float) output, VALUE(uint) width) {
    THREAD(row);
    const offset start = row * width;
    const float factor = 1.0f / fmax(sqrt(inner_product(x + start, x + start, width)), 1e-12f);
    for (offset index = start; index < start + width; ++index) output[index] = x[index] * factor;
}

KERNEL(normalize_rows_backward, READ(float) x, READ(float) gradient, WRITE(float) output, VALUE(uint) width) {
    THREAD(row);
    const offset start = row * width;
    const float factor = 1.0f / fmax(sqrt(inner_product(x + start, x + start, width)), 1e-12f);
    const float radial_component = inner_product(x + start, gradient + start, width) * factor * factor;
    for (offset index = start; index < start + width; ++index) output[index] = (gradient[index] - radial_component * x[index]) * factor;
}

KERNEL(edge_dots, READ(uint) targets, READ(uint) sources, READ(float) target_rows, READ(float) source_rows,
       WRITE(float) output, VALUE(uint) width) {
    THREAD(edge);
    output[edge] = inner_product(target_rows + (offset)targets[edge] * width, source_rows + (offset)sources[edge] * width, width);
}

KERNEL(attention, READ(uint) offsets, READ(uint) sources, READ(float) scores, READ(float) edge_mask, WRITE(float) output) {
    THREAD(target);
    float total = 0.0f;
    for (uint edge = offsets[target]; edge < offsets[target + 1]; ++edge) {
        output[edge] = edge_mask[edge] * exp(sigmoid(scores[2 * (offset)sources[edge]] + scores[2 * target + 1]));
        total += output[edge];
    }
    for (uint edge = offsets[target]; edge < offsets[target + 1]; ++edge) output[edge] /= fmax(total, 1e-30f);
}

KERNEL(attention_backward, READ(uint) offsets, READ(uint) sources, READ(float) scores, READ(float) weights,
       READ(float) gradient, WRITE(float) output) {
    THREAD(target);
    const uint first = offsets[target], end = offsets[target + 1];
    const float mean = inner_product(weights + first, gradient + first, end - first);
    for (uint edge = first; edge < end; ++edge) {
        const float logit = sigmoid(scores[2 * (offset)sources[edge]] + scores[2 * target + 1]);
        output[edge] = weights[edge] * (gradient[edge] - mean) * logit * (1.0f - logit);
    }
}

KERNEL(sum_edges, READ(uint) source_offsets, READ(uint) by_source, READ(uint) target_offsets, READ(float) values,
       WRITE(float) output, VALUE(uint) target_count) {
    THREAD(spot);
    for (uint index = source_offsets[spot]; index < source_offsets[spot + 1]; ++index) output[2 * spot] += values[by_source[index]];
    if (spot >= target_count) return;
    for (uint edge = target_offsets[spot]; edge < target_offsets[spot + 1]; ++edge) output[2 * spot + 1] += values[edge];
}

KERNEL(discriminate, READ(float) real, READ(float) fake, READ(float) summary, READ(float) bias, WRITE(float) output,
       VALUE(uint) width) {
    THREAD(row);
    const offset start = row * width;
    const float real_logit = inner_product(real + start, summary + start, width) + bias[0];
    const float fake_logit = inner_product(fake + start, summary + start, width) + bias[0];
    output[3 * row] = softplus(-real_logit) + softplus(fake_logit);
    output[3 * row + 1] = -sigmoid(-real_logit);
    output[3 * row + 2] = sigmoid(fake_logit);
}

KERNEL(adam_step, READ(float) gradient, READ(float) factor, WRITE(float) weights, WRITE(float) moments,
       WRITE(float) unused, VALUE(float) decay, VALUE(float) step_size, VALUE(float) bias_correction) {
    THREAD(id);
    update_adam(weights + id, moments + id, moments + thread_count + id, gradient[id] * factor[0] + decay * weights[id], step_size, bias_correction);
}

// A row of `state` holds a row of logits and its two moments. `lane_count` threads share a row.
KERNEL(assignment_sums, READ(float) gradient, READ(float) state, WRITE(float) output, VALUE(uint) width, VALUE(uint) lane_count) {
    THREAD(id);
    const offset start = id / lane_count * width;
    float total = 0.0f, weighted = 0.0f;
    for (uint index = id % lane_count; index < width; index += lane_count) {
        const float weight = exp(state[3 * start + index]);
        total += weight;
        weighted += weight * gradient[start + index];
    }
    output[id / lane_count * 2 * lane_count + id % lane_count] = total;
    output[id / lane_count * 2 * lane_count + id % lane_count + lane_count] = weighted;
}

// Writes the exponentials of the new logits.
KERNEL(assignment_step, READ(float) gradient, READ(float) sums, WRITE(float) state, WRITE(float) output,
       VALUE(uint) width, VALUE(float) step_size, VALUE(float) bias_correction) {
    THREAD(id);
    const offset row = id / width;
    WRITE(float) logit = state + 2 * row * width + id;
    const float total = sums[2 * row], mean = sums[2 * row + 1] / total;
    update_adam(logit, logit + width, logit + 2 * width, exp(*logit) / total * (gradient[id] - mean), step_size, bias_correction);
    output[id] = exp(*logit);
}
