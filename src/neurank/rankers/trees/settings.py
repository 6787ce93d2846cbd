"""LightGBM's settings, by whether they can act in neurank.

LightGBM only warns of a name that it does not know, passes in silence over a setting that does
not apply, and has no public list of its names. A test compares these tables with the library.
"""

from collections.abc import Mapping
from typing import Any

from neurank.errors import NeurankError, unknown

_ACTING = """
    objective app application loss objective_type; boosting boost boosting_type;
    num_iterations n_iter nrounds max_iter num_tree num_round num_trees num_rounds n_estimators
    num_iteration num_boost_round; learning_rate eta shrinkage_rate;
    num_leaves max_leaf num_leaf max_leaves max_leaf_nodes; max_depth;
    min_data_in_leaf min_data min_samples_leaf min_child_samples min_data_per_leaf;
    min_sum_hessian_in_leaf min_hessian min_sum_hessian min_child_weight min_sum_hessian_per_leaf;
    bagging_fraction bagging sub_row subsample; bagging_freq subsample_freq; bagging_by_query;
    bagging_seed bagging_fraction_seed; pos_bagging_fraction pos_bagging pos_sub_row pos_subsample;
    neg_bagging_fraction neg_bagging neg_sub_row neg_subsample; data_sample_strategy;
    feature_fraction sub_feature colsample_bytree; feature_fraction_seed;
    feature_fraction_bynode colsample_bynode sub_feature_bynode; extra_trees extra_tree; extra_seed;
    early_stopping_round early_stopping n_iter_no_change early_stopping_rounds;
    early_stopping_min_delta; max_delta_step max_leaf_output max_tree_output;
    lambda_l1 reg_alpha l1_regularization; lambda_l2 lambda reg_lambda l2_regularization;
    min_gain_to_split min_split_gain; path_smooth; linear_tree linear_trees; linear_lambda;
    drop_rate rate_drop; max_drop; skip_drop; xgboost_dart_mode; uniform_drop; drop_seed; top_rate;
    other_rate; categorical_feature cat_column cat_feature categorical_column categorical_features;
    min_data_per_group; max_cat_threshold; cat_l2; cat_smooth; max_cat_to_onehot;
    monotone_constraints mc monotonic_cst monotone_constraint; interaction_constraints;
    monotone_constraints_method mc_method monotone_constraining_method;
    monotone_penalty mc_penalty ms_penalty monotone_splits_penalty;
    feature_contri fc fp feature_contrib feature_penalty; forcedbins_filename;
    forcedsplits_filename fs forced_splits forced_splits_file; cegb_tradeoff; cegb_penalty_split;
    cegb_penalty_feature_lazy; cegb_penalty_feature_coupled; use_quantized_grad;
    num_grad_quant_bins; quant_train_renew_leaf; stochastic_rounding; max_bin max_bins;
    max_bin_by_feature; min_data_in_bin; bin_construct_sample_cnt subsample_for_bin;
    data_random_seed data_seed; is_enable_sparse sparse is_sparse enable_sparse;
    enable_bundle bundle is_enable_bundle; use_missing; zero_as_missing; feature_pre_filter;
    objective_seed; is_unbalance unbalance unbalanced_sets; scale_pos_weight; sigmoid; reg_sqrt;
    boost_from_average; alpha; fair_c; poisson_max_delta_step; tweedie_variance_power; label_gain;
    lambdarank_truncation_level; lambdarank_norm; deterministic; force_col_wise; force_row_wise;
    histogram_pool_size hist_pool_size; verbosity verbose; device_type device; gpu_platform_id;
    gpu_device_id; gpu_device_id_list; gpu_use_dp; num_gpu; lambdarank_position_bias_regularization
"""
MAIN_NAMES = {name: names[0] for names in map(str.split, _ACTING.split(";")) for name in names}
"""For each name or alias of a setting that can act, its main name."""
MAIN_NAMES["forced_splits_filename"] = "forcedsplits_filename"

_REMEDIES = {
    "Use metric= in its place.": """metric metrics metric_types eval_at map_at ndcg_at map_eval_at
        ndcg_eval_at first_metric_only metric_freq output_freq is_provide_training_metric
        train_metric training_metric is_training_metric multi_error_top_k auc_mu_weights""",
    "Use seed= in its place.": "seed random_seed random_state",
    "Use threads= in its place.": "num_threads n_jobs nthread nthreads num_thread",
    "neurank reads the data, so use the data.* and columns.* settings.": """data train train_data
        data_filename train_data_file valid test test_data valid_data test_data_file valid_data_file
        valid_filenames header has_header label_column label weight_column weight group_column group
        query group_id query_id query_column ignore_column blacklist ignore_feature two_round
        two_round_loading use_two_round_loading precise_float_parser parser_config_file save_binary
        is_save_binary is_save_binary_file""",
    "neurank trains one score on one machine, and saves and applies it itself. Leave it out.": """
        task task_type config config_file input_model model_in model_input output_model model_out
        model_output snapshot_freq save_period saved_feature_importance_type refit_decay_rate
        convert_model convert_model_file convert_model_language output_result name_pred pred_name
        predict_name predict_result prediction_name prediction_result start_iteration_predict
        num_iteration_predict predict_raw_score raw_score predict_rawscore is_predict_raw_score
        predict_leaf_index leaf_index is_predict_leaf_index predict_contrib contrib
        is_predict_contrib predict_disable_shape_check pred_early_stop pred_early_stop_freq
        pred_early_stop_margin num_class num_classes tree_learner tree tree_type tree_learner_type
        top_k topk num_machines num_machine machines nodes workers local_listen_port port local_port
        time_out machine_list_filename mlist machine_list machine_list_file pre_partition
        is_pre_partition""",
}
IDLE = {name: remedy for remedy, names in _REMEDIES.items() for name in names.split()}
"""The settings that could have no effect here, each with what to do instead."""

_ONLY_WITH = {
    "boosting=dart": "drop_rate max_drop skip_drop xgboost_dart_mode uniform_drop drop_seed",
    "boosting=gbdt|gbrt|dart|goss": "learning_rate",
    "data_sample_strategy=goss boosting=goss": "top_rate other_rate",
    "linear_tree=true": "linear_lambda",
    "use_quantized_grad=true": "num_grad_quant_bins quant_train_renew_leaf stochastic_rounding",
    "objective=lambdarank": "lambdarank_truncation_level lambdarank_norm label_gain",
    "objective=lambdarank|rank_xendcg": "lambdarank_position_bias_regularization",
    "objective=lambdarank|binary": "sigmoid",
    "objective=binary": "is_unbalance scale_pos_weight",
    "objective=huber|quantile": "alpha",
    "objective=fair": "fair_c",
    "objective=poisson": "poisson_max_delta_step",
    "objective=tweedie": "tweedie_variance_power",
}
"""Settings that LightGBM reads only if one of some conditions holds."""


def main_name(name: str) -> str:
    """The main name of a LightGBM setting, or an error if it could have no effect."""
    if name in IDLE:
        raise NeurankError(f"LightGBM's ranker.{name} would have no effect. {IDLE[name]}")
    if name not in MAIN_NAMES:
        raise unknown("LightGBM setting", name, MAIN_NAMES)
    return MAIN_NAMES[name]


def refuse_idle(given: Mapping[str, Any], params: Mapping[str, Any]) -> None:
    """Raise for a `given` setting that the other `params` switch off."""
    values = {"boosting": "gbdt"} | {name: str(value).lower() for name, value in params.items()}
    for conditions, names in _ONLY_WITH.items():
        pairs = [condition.split("=") for condition in conditions.split()]
        if not any(values.get(key) in allowed.split("|") for key, allowed in pairs):
            for name in sorted(given.keys() & names.split()):
                key, allowed = pairs[0]
                raise NeurankError(
                    f"ranker.{name} has no effect without ranker.{key}={allowed.split('|')[0]}. "
                    "Add that, or leave it out."
                )
