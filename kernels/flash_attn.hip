// softmax(q K^T * scale + mask) V, a tile of keys at a time, with no matrix of scores in memory.
//
// A workgroup owns TILE_N columns (attention.h) and walks along the keys by TILE_M. Both products are made transposed,
// K q^T and V^T P^T, so that a column stays in its lanes: the softmax hardly crosses lanes, and the scores become the
// second product's operand without leaving the registers. The `tile` form is this same text on vector instructions.
// With SCAN_MASK, scan_mask.hip has told which tiles are hidden, and in which the mask adds nothing.
#include "attention.h"
#include "tiles/key_feeds.h"
#include "tiles/scaling.h"

using namespace wb;

enum class Form { wmma, tile };
using Unit = Conditional<Form::FORM == Form::wmma, BestUnit<f16, f32>, VectorUnit<f16, f32>>;

// Waves share out the columns. Where there are too few of those, teams of waves share out the keys as well.
constexpr int threads = WAVES * wave_size;
constexpr int teams = TEAMS, team_waves = WAVES / teams;
constexpr int wave_n = TILE_N / team_waves, team_m = TILE_M / teams;

template <int kIs>
using Sums = Conditional<WGMMA, WarpgroupSums<f16, kIs, wave_n>, WaveSums<Mma<f16, f32, 16, 16, Unit>, kIs, wave_n>>;
using Scores = Sums<team_m>;  // [key][column]
using Results = Sums<HEAD>;   // [dimension][column]
using Weights = Scores::Values;
using Softmaxes = Vec<Softmax, Results::own_js>;

using OwnColumns = Columns<HEAD, TILE_N, SCAN_MASK>;
constexpr bool is_scanned = MASKED && SCAN_MASK;
using Steps = KeySteps<TILE_M, SPLIT_K, MASKED, is_scanned, RAGGED_M>;
using MaskRows = Rows<f16, ALIGNED, RAGGED_M>;
using Feed = Conditional<WGMMA, CopiedFeed<OwnColumns, TILE_M, WAVES, MaskRows>,
                         StagedFeed<OwnColumns, TILE_M, WAVES, MaskRows, MASKED, PAD, Swizzle<SWIZZLE>>>;

struct Tiles {
    Feed::QueryTile queries;
    Feed::Tiles fed;
    f32 score_scales[TILE_N];  // the operation's scale over the query's
};

union Lds {
    Tiles tiles;
    Attended<HEAD> parts[teams][teams > 1 ? TILE_N : 1];
};
WB_NEEDS_LDS(Lds, maximum<u32>(Feed::flag_bytes, split_lds_bytes(SPLIT_K)));

// The workgroup's queries on their way into LDS, each under a scale of its own. Columns past the last repeat it.
struct Queries {
    static constexpr int lanes = HEAD / 8, at_once = threads / lanes, turns = ceil_div(TILE_N, at_once);
    const u32 first = thread_id() / lanes, dimension = thread_id() % lanes * 8;
    Vec<f32, 8> in_flight[turns];

    WB_DEVICE Queries(const u8* q, const OwnColumns& columns) {
        WB_UNROLL
        for (int i = 0; i < turns; ++i) {
            const u32 column = minimum(first + i * at_once, columns.count() - 1);
            in_flight[i] = load<Vec<f32, 8>>(q + (columns.q_offset(column) + dimension * 4));
        }
    }

    WB_DEVICE void finish(Tiles& tiles, f32 score_scale) const {
        WB_UNROLL
        for (int i = 0; i < turns; ++i) {
            const Scale scale = Scale::for_peak(lane_max_magnitude<lanes>(peak_of(in_flight[i])));
            if (at_once > TILE_N && first >= TILE_N) return;
            tiles.queries.write_below<at_once>(i * at_once, first, dimension, scale.narrow<f16>(in_flight[i]));
            if (dimension == 0) tiles.score_scales[first + i * at_once] = score_scale * scale.inverse();
        }
    }
};

// What is added to this lane's scores: the mask, and minus infinity past the last key.
WB_DEVICE Weights read_bias(const Feed& feed, KeyStep step, u32 team_key, u32 wave_column, u32 keys) {
    Weights bias = {};
    Scores::for_each([&](int index, u32 key, u32 column, int) {
        using Run = Vec<f16, Unit::sum_run>;
        const int in_run = index % Run::size;  // the compiler reads each run once
        if (MASKED)
            bias[index] = to_f32(feed.mask_run<Run>(step, wave_column + column, team_key + key - in_run)[in_run]);
        if (RAGGED_M && team_key + key >= keys - step.key) bias[index] = -infinity();
    });
    return bias;
}

WB_DEVICE bool hides_everything(const Weights& bias) {
    f32 highest = bias[0];
    WB_UNROLL
    for (int i = 1; i < bias.size; ++i) highest = maximum(highest, bias[i]);
    return lanes_where(highest > -infinity()) == 0;
}

// The products in the units of the softmax.
WB_DEVICE Weights to_scores(Weights products, const f32* scales) {
    Scores::for_each([&](int index, u32, u32 column, int) { products[index] *= scales[column]; });
    return products;
}

WB_DEVICE Weights to_scores(Weights products, const f32* scales, const Weights& bias) {
    Scores::for_each([&](int index, u32, u32 column, int) {
        products[index] = multiply_add(products[index], scales[column], bias[index]);
    });
    return products;
}

// Turns scores into weights, and rescales the results so far to the columns' new peaks.
WB_DEVICE Weights weigh(Weights scores, Softmaxes& softmaxes, Results& results) {
    Vec<f32, Results::own_js> peaks, factors;
    WB_UNROLL
    for (int j = 0; j < peaks.size; ++j) peaks[j] = -infinity();
    Scores::for_each([&](int index, u32, u32, int j) { peaks[j] = maximum(peaks[j], scores[index]); });
    bool raised = false;
    WB_UNROLL
    for (int j = 0; j < peaks.size; ++j) {
        factors[j] = softmaxes[j].admit(Unit::across_i(peaks[j], [](f32 a, f32 b) { return maximum(a, b); }));
        raised |= factors[j] < 1;
    }
    if (lanes_where(raised)) results.scale(factors);  // rare, after the first few steps
    Scores::for_each([&](int index, u32, u32, int j) { scores[index] = softmaxes[j].weigh(scores[index]); });
    return scores;
}

WB_KERNEL(Feed::threads)
void flash_attn(const u8* q, WB_IN_PLACE Feed::Source k, WB_IN_PLACE Feed::Source v, const u8* mask,
                const Visibility* scanned, f32* __restrict__ output, Attended<HEAD> (*shares)[TILE_N], u32* arrivals,
                AttentionShape shape) {
    Lds& lds = workgroup_lds<Lds>();
    Tiles& tiles = lds.tiles;
    const OwnColumns columns{shape};
    const u32 team = teams > 1 ? wave_id() / team_waves : 0;
    const u32 team_key = team * team_m, wave_column = wave_id() % team_waves * wave_n;
    scanned += columns.tile_of_head() * ceil_div<u32>(shape.keys, TILE_M);

    Feed feed(tiles.fed, k, v, mask, columns);
    const auto find_steps = [&] {
        if (is_scanned) await_previous_launch();
        return Steps(scanned, shape.keys);
    };
    if (!is_scanned) await_previous_launch();  // a scan has done so, and the queries can load while it runs
    if (feed.is_loader()) return feed.load(find_steps());
    const Queries queries(q, columns);
    Steps steps = find_steps();
    const bool is_idle = !steps.any();
    feed.start(steps);
    queries.finish(tiles, shape.scale);
    feed.share_queries();
    if constexpr (WGMMA) columns.prefetch_successor<threads>(q);

    const f32* scales = tiles.score_scales + wave_column;
    Results results;
    Softmaxes softmaxes;
    WB_NO_UNROLL
    while (steps.any()) {
        const KeyStep step = feed.take(steps);
        const auto bias = [&] { return read_bias(feed, step, team_key, wave_column, shape.keys); };
        // Without a scan, each wave looks for itself. Those of a warpgroup cannot go their own ways.
        if (SCAN_MASK || WGMMA || !hides_everything(bias())) {
            const Weights products = Scores::product<HEAD>(feed.keys(), team_key, tiles.queries, wave_column);
            feed.free_keys();
            const Weights scores = step.is_biased ? to_scores(products, scales, bias()) : to_scores(products, scales);
            const Weights weights = weigh(scores, softmaxes, results);
            results.accumulate_sums<team_m>(feed.values(), team_key, weights);
        }
        feed.end_step();
    }

    release_next_launch();

    // One workgroup with one team has the answer. Otherwise it has a part, and the parts are merged.
    const AttentionOutput<threads, SPLIT_K, HEAD, TILE_N, SCAN_MASK> out{columns, output, shares, arrivals};
    const auto sums = results.values();
    if (teams > 1 && is_idle) barrier();  // the parts overwrite the queries
    WB_UNROLL
    for (int j = 0; j < Results::own_js; ++j) {
        const u32 column = wave_column + Results::j_of(j);
        const f32 total = Unit::across_i(softmaxes[j].total, [](f32 a, f32 b) { return a + b; });
        if (column >= columns.count()) continue;
        if constexpr (teams == 1 && SPLIT_K == 1) {
            Results::write_column(sums, j, fast_reciprocal(total), output + columns.output_offset(column));
        } else {
            Attended<HEAD>& part = teams > 1 ? lds.parts[team][column] : out.own_share(column);
            Results::write_column(sums, j, 1, part.values);
            part.peak = softmaxes[j].peak, part.total = total;
        }
    }
    if constexpr (teams > 1) out.merge_teams<teams>(reinterpret_cast<Attended<HEAD>(*)[TILE_N]>(lds.parts));
    out.merge_splits();
}
