"""The operations of `shape_graphs`, each in OpenVINO and in NumPy."""

import numpy as np
import openvino.opset14 as ops

END = 2**62
OPERATIONS = {}


def operation(weight=1, operands=1):
    """Registers a class with draw(random, *ranks_and_shapes), graph(*nodes) and array(*arrays)."""

    def register(cls):
        OPERATIONS[cls.__name__] = cls
        cls.weight, cls.operands = weight, operands
        return cls

    return register


def ints(*values):
    return ops.constant(np.int64(values))


def extent(x, axis):
    return ops.gather(ops.shape_of(x), ints(axis), np.int64(0))


def weights(seed, *shape):
    scale = max(np.prod(shape[1:]), 1) ** 0.5
    return (np.random.default_rng(seed).standard_normal(shape) / scale).astype(np.float32)


def need(condition):
    if not condition:
        raise ValueError


def fixed(shape, axis):
    need(shape[axis] > 0)
    return shape[axis]


def softmax(x, axis):
    e = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return e / e.sum(axis, keepdims=True)


def windows(x, kernel, stride, dilation, pads, filler):
    """[N, C, *space] to [N, C, *places, *kernel]."""
    space = tuple(range(2, x.ndim))
    need(all(x.shape[2:]))
    x = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=filler)
    view = np.lib.stride_tricks.sliding_window_view(
        x, [(k - 1) * dilation + 1 for k in kernel], space
    )
    return view[
        (
            ...,
            *[slice(None, None, stride)] * len(space),
            *[slice(None, None, dilation)] * len(space),
        )
    ]


@operation(2)
class unary:
    def draw(r, s):
        return (r.choice(["tanh", "abs", "relu", "relu", "negative"]),)

    def graph(x, f):
        return getattr(ops, f)(x)

    def array(x, f):
        return np.maximum(x, 0) if f == "relu" else getattr(np, f)(x)


@operation(5, 2)
class binary:
    def draw(r, s, t):
        return (r.choice(["add", "add", "subtract", "multiply", "maximum"]),)

    def graph(x, y, f):
        return getattr(ops, f)(x, y)

    def array(x, y, f):
        return getattr(np, f)(x, y)


@operation(2)
class affine:
    def draw(r, s):
        axis = r.choice([k for k, n in enumerate(s) if n > 0] or [None])
        shape = () if axis is None or r.random() < 0.2 else (s[axis],) + (1,) * (len(s) - 1 - axis)
        return r.choice(["add", "multiply", "subtract"]), shape, r.randrange(99)

    def graph(x, f, shape, seed):
        return getattr(ops, f)(x, weights(seed, *shape))

    def array(x, f, shape, seed):
        return getattr(np, f)(x, weights(seed, *shape))


@operation(3)
class transpose:
    def draw(r, s):
        return (r.sample(range(len(s)), len(s)),)

    def graph(x, order):
        return ops.transpose(x, ints(*order))

    def array(x, order):
        return x.transpose(order)


@operation(3)
class reshape:
    """Keeps the first axes, by zeros or by their extents, and regroups the others."""

    def draw(r, s):
        return (
            r.randrange(len(s) + 1),
            r.choice([[-1], [2, -1], [-1, 2], [-1, 4], [1, -1], [-1, 1], [-1, 3]]),
            r.random() < 0.5,
        )

    def graph(x, kept, rest, zeros):
        head = [ints(0) if zeros else extent(x, k) for k in range(kept)]
        return ops.reshape(x, ops.concat([*head, ints(*rest)], 0), zeros)

    def array(x, kept, rest, zeros):
        return x.reshape(*x.shape[:kept], *rest)


@operation(2, 2)
class reshape_as:
    def draw(r, s, t):
        return (r.sample(range(len(t)), len(t)),)

    def graph(x, y, order):
        return ops.reshape(x, ops.gather(ops.shape_of(y), ints(*order), np.int64(0)), False)

    def array(x, y, order):
        return x.reshape([y.shape[k] for k in order])


@operation()
class unsqueeze:
    def draw(r, s):
        return (r.randrange(len(s) + 1),)

    def graph(x, axis):
        return ops.unsqueeze(x, ints(axis))

    def array(x, axis):
        return np.expand_dims(x, axis)


@operation(3)
class cut:
    def draw(r, s):
        step = r.choice([1, 1, 1, 2, 3, -1, -2])
        bounds = r.choice([0, 0, 1, 2, -1, -3, -END]), r.choice([END, END, -1, -2, 1, 4])
        return r.randrange(len(s)), *(bounds if step > 0 else bounds[::-1]), step

    def graph(x, axis, start, stop, step):
        return ops.slice(x, ints(start), ints(stop), ints(step), ints(axis))

    def array(x, axis, *bounds):
        return x[(slice(None),) * axis + (slice(*bounds),)]


@operation(2, 2)
class cut_by:
    """x[:n], x[n:], x[-n:] or x[:-n], where n comes from another tensor's extent."""

    def draw(r, s, t):
        return (
            r.randrange(len(s)),
            r.randrange(len(t)),
            r.choice([1, 1, 2]),
            r.choice([1, -1]),
            r.random() < 0.5,
        )

    def graph(x, y, axis, other, divisor, sign, is_start):
        n = ops.multiply(ops.divide(extent(y, other), ints(divisor)), ints(sign))
        return ops.slice(x, *((n, ints(END)) if is_start else (ints(0), n)), ints(1), ints(axis))

    def array(x, y, axis, other, divisor, sign, is_start):
        n = y.shape[other] // divisor * sign
        return x[(slice(None),) * axis + (slice(n, None) if is_start else slice(n),)]


@operation(2)
class pad:
    def draw(r, s):
        mode = r.choice(["constant", "constant", "edge", "reflect", "symmetric"])
        sizes = [0, 0, 0, 1, 2] + [-1] * (mode == "constant")
        return r.choices(sizes, k=len(s)), r.choices(sizes, k=len(s)), mode

    def graph(x, before, after, mode):
        return ops.pad(
            x, ints(*before), ints(*after), mode, np.float32(0.5) if mode == "constant" else None
        )

    def array(x, before, after, mode):
        pairs = list(zip(before, after, strict=True))
        need(all(n + min(a, 0) + min(b, 0) >= 0 for n, (a, b) in zip(x.shape, pairs, strict=True)))
        need(mode == "constant" or all(max(p) < n for n, p in zip(x.shape, pairs, strict=True)))
        x = np.pad(
            x,
            np.maximum(pairs, 0),
            mode,
            **({"constant_values": 0.5} if mode == "constant" else {}),
        )
        return x[
            tuple(
                slice(max(-a, 0), n - max(-b, 0)) for n, (a, b) in zip(x.shape, pairs, strict=True)
            )
        ]


@operation()
class pad_to_multiple:
    def draw(r, s):
        return r.randrange(len(s)), r.choice([2, 3, 4])

    def graph(x, axis, m):
        rank = len(x.get_partial_shape())
        gap = ops.floor_mod(ops.negative(extent(x, axis)), ints(m))
        return ops.pad(
            x, ints(*[0] * rank), ops.multiply(gap, ints(*np.eye(rank)[axis])), "constant"
        )

    def array(x, axis, m):
        return np.pad(x, [(0, -n % m * (k == axis)) for k, n in enumerate(x.shape)])


@operation(4, 2)
class concat:
    def draw(r, s, t):
        return r.choice([r.randrange(len(s)), min(1, len(s) - 1)]), r.choice(
            [(0, 1), (0, 1), (1, 0), (0, 1, 0)]
        )

    def graph(x, y, axis, order):
        return ops.concat([(x, y)[k] for k in order], axis)

    def array(x, y, axis, order):
        return np.concatenate([(x, y)[k] for k in order], axis)


@operation(2, 2)
class broadcast:
    def draw(r, s, t):
        return (r.choice(["NUMPY", "BIDIRECTIONAL"]),)

    def graph(x, y, mode):
        return ops.broadcast(x, ops.shape_of(y), broadcast_spec=mode)

    def array(x, y, mode):
        return np.broadcast_to(
            x, y.shape if mode == "NUMPY" else np.broadcast_shapes(x.shape, y.shape)
        )


@operation()
class tile:
    def draw(r, s):
        return (r.choices([1, 1, 2], k=len(s)),)

    def graph(x, repeats):
        return ops.tile(x, ints(*repeats))

    def array(x, repeats):
        return np.tile(x, repeats)


@operation(2)
class gather:
    def draw(r, s):
        return r.randrange(len(s)), r.choice(
            [0, -1, 1, [0], [-1, 0], [[0, 1], [1, -2]], [0, 0, -1, 0]]
        )

    def graph(x, axis, at):
        return ops.gather(x, np.array(at, np.int64), np.int64(axis))

    def array(x, axis, at):
        need(-x.shape[axis] <= np.min(at) and np.max(at) < x.shape[axis])
        return np.take(x, at, axis)


@operation(1, 2)
class gather_range:
    """Reads as many places as another tensor has along an axis, wrapping round."""

    def draw(r, s, t):
        return r.randrange(len(s)), r.randrange(len(t)), r.choice([1, 2])

    def graph(x, y, axis, other, step):
        at = ops.range(np.int64(0), ops.squeeze(extent(y, other), ints(0)), np.int64(step), "i64")
        return ops.gather(x, ops.floor_mod(at, extent(x, axis)), np.int64(axis))

    def array(x, y, axis, other, step):
        need(x.shape[axis])
        return np.take(x, np.arange(0, y.shape[other], step) % x.shape[axis], axis)


@operation(3)
class reduce:
    def draw(r, s):
        return (
            r.choice(["sum", "mean", "max", "min"]),
            tuple(r.sample(range(len(s)), r.randint(1, min(2, len(s))))),
            r.random() < 0.7,
        )

    def graph(x, f, axes, keep):
        return getattr(ops, "reduce_" + f)(x, ints(*axes), keep)

    def array(x, f, axes, keep):
        need(f == "sum" or all(x.shape[k] for k in axes))
        return getattr(np, f)(x, axes, keepdims=keep)


@operation(2)
class normalise:
    def draw(r, s):
        return r.choice(["softmax", "mvn"]), r.choice([len(s) - 1, r.randrange(len(s))])

    def graph(x, f, axis):
        return (
            ops.softmax(x, axis)
            if f == "softmax"
            else ops.mvn(x, ints(axis), True, 0.25, "inside_sqrt")
        )

    def array(x, f, axis):
        if f == "softmax" or not x.size:
            return softmax(x, axis)
        return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 0.25)


@operation()
class scan:
    def draw(r, s):
        return r.choice(["cumsum", "roll", "sort"]), r.randrange(len(s))

    def graph(x, f, axis):
        if f == "sort":
            return ops.topk(x, ops.squeeze(extent(x, axis), ints(0)), axis, "min", "value")
        return ops.cum_sum(x, np.int64(axis)) if f == "cumsum" else ops.roll(x, ints(2), ints(axis))

    def array(x, f, axis):
        need(f != "sort" or x.shape[axis])
        return np.roll(x, 2, axis) if f == "roll" else getattr(np, f)(x, axis)


@operation(3)
class linear:
    def draw(r, s):
        return fixed(s, -1), r.choice([1, 3, 8, 8, s[-1], s[-1]]), r.randrange(99)

    def graph(x, k, n, seed):
        return ops.matmul(x, weights(seed, n, k), False, True)

    def array(x, k, n, seed):
        return x @ weights(seed, n, k).T


@operation(3, 2)
class matmul:
    def draw(r, s, t):
        return r.random() < 0.4, r.random() < 0.5

    def graph(x, y, a, b):
        return ops.matmul(x, y, a, b)

    def array(x, y, a, b):
        return (x.mT if a and x.ndim > 1 else x) @ (y.mT if b and y.ndim > 1 else y)


@operation(2, 2)
class attention:
    def draw(r, s, t):
        need(len(s) == len(t) >= 3)
        return (r.choice(["spelled", "causal", "plain"]),)

    def graph(q, k, form):
        if form != "spelled":
            return ops.scaled_dot_product_attention(q, k, k, causal=form == "causal")
        return ops.matmul(
            ops.softmax(ops.multiply(ops.matmul(q, k, False, True), np.float32(0.5)), -1),
            k,
            False,
            False,
        )

    def array(q, k, form):
        need(q.shape[-1] and k.shape[-2])
        scores = q @ k.mT * (0.5 if form == "spelled" else q.shape[-1] ** -0.5)
        if form == "causal":
            scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
        return softmax(scores, -1) @ k


@operation(6)
class convolution:
    def draw(r, s):
        need(len(s) in (3, 4))
        c, kernel = fixed(s, 1), r.choices([1, 1, 2, 3, 3], k=len(s) - 2)
        groups = r.choice([g for g in (1, 1, 1, 2, c) if c % g == 0])
        same = r.random() < 0.6
        pads = [
            (k // 2, (k - 1) // 2) if same else (r.randrange(3), r.randrange(3)) for k in kernel
        ]
        shape = groups, r.choice([1, 4, 8, c // groups, c // groups]), c // groups, *kernel
        return (
            shape,
            *((1, 1) if same else (r.choice([1, 2]), r.choice([1, 2]))),
            pads,
            r.randrange(99),
        )

    def graph(x, shape, stride, dilation, pads, seed):
        w, n = weights(seed, *shape) * 2, len(pads)
        build, w = (ops.convolution, w[0]) if shape[0] == 1 else (ops.group_convolution, w)
        return build(x, w, [stride] * n, [p[0] for p in pads], [p[1] for p in pads], [dilation] * n)

    def array(x, shape, stride, dilation, pads, seed):
        view, n = windows(x, shape[3:], stride, dilation, pads, 0), len(pads)
        view = view.reshape(len(x), shape[0], shape[2], *view.shape[2:])
        at, taps = "xy"[:n], "uv"[:n]
        y = np.einsum(f"ngc{at}{taps},goc{taps}->ngo{at}", view, weights(seed, *shape) * 2)
        return y.reshape(len(x), shape[0] * shape[1], *y.shape[3:])


@operation(3)
class pool:
    def draw(r, s):
        need(len(s) in (3, 4, 5))
        kernel = r.choices([1, 2, 3], k=len(s) - 2)
        return (
            r.choice(["max", "mean", "mean_inside"]),
            kernel,
            r.choice([1, 1, 2]),
            [(r.randrange(k), r.randrange(k)) for k in kernel],
        )

    def graph(x, f, kernel, stride, pads):
        n, before, after = len(pads), [p[0] for p in pads], [p[1] for p in pads]
        if f == "max":
            return ops.max_pool(x, [stride] * n, [1] * n, before, after, kernel)
        return ops.avg_pool(x, [stride] * n, before, after, kernel, f == "mean_inside")

    def array(x, f, kernel, stride, pads):
        view = windows(x, kernel, stride, 1, pads, 0 if f == "mean" else np.nan)
        return (np.nanmax if f == "max" else np.nanmean)(view, tuple(range(x.ndim, view.ndim)))


@operation()
class upsample:
    def draw(r, s):
        need(len(s) >= 3)
        return (r.randrange(2, len(s)),)

    def graph(x, axis):
        return ops.interpolate(
            x,
            np.float32([2]),
            "nearest",
            "scales",
            axes=ints(axis),
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        )

    def array(x, axis):
        return x.repeat(2, axis)


@operation()
class every_other:
    """Selects by NonZero, so that an extent depends on data and a segment ends."""

    def draw(r, s):
        return (r.randrange(len(s)),)

    def graph(x, axis):
        at = ops.range(np.int64(0), ops.squeeze(extent(x, axis), ints(0)), np.int64(1), "i64")
        return ops.gather(
            x, ops.squeeze(ops.non_zero(ops.floor_mod(at, ints(2))), ints(0)), np.int64(axis)
        )

    def array(x, axis):
        return x[(slice(None),) * axis + (slice(1, None, 2),)]
