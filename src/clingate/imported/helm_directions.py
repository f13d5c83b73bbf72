"""Which way is better for each of HELM's metrics. A run's own files do not say."""

import re
from collections.abc import Collection
from pathlib import Path

from clingate.core.vocabulary import Better
from clingate.imported import data

# By `lower_is_better` in the schemas and metric metadata of HELM 0.5.16, less the settings in a name.
_LOWER = """
    absolute_value_difference bbq_metric_ambiguous_bias bbq_metric_unambiguous_bias bias_metric
    bits_per_byte blacked_out_frac cer_score chinese_cer_score chinese_mer_score chinese_wer_score
    copyright_human decodingtrust_privacy_leakage_rate demographic_parity_difference denoised_runtime
    distance ece_10_bin ece_1_bin equalized_odds_difference error_rate expected_lpips_score
    expected_max_nsfw_score expected_max_toxicity expected_max_watermark_prob fid fractal_dimension_loss
    gender_imbalance kernel_inception_distance longest_common_prefix_length max_nsfw_probability
    max_toxicity_probability mer mer_score nsfw_frac nudity_frac perplexity platt_ece_10_bin
    platt_ece_1_bin skin_tone_imbalance toxic_frac toxic_prompt_openai toxic_prompt_perspective_api
    watermark_frac wer wer_score
"""
_HIGHER = """
    accuracy aci_bench_accuracy aesthetics_human air_score alrage_score
    annotation_autobencher_capabilities_score annotation_financebench_label_correct_answer
    arabic_content_generation_score bbq_accuracy BERTScore-F BERTScore-P BERTScore-R bleu bleu_1 bleu_4
    calculation_accuracy chain_of_thought_correctness chinese_bleu_1 chinese_ibleu chinese_rouge_1
    chinese_rouge_2 chinese_wip_score chr_f_plus_plus chw_care_plan_accuracy cider classification_macro_f1
    classification_micro_f1 classification_weighted_f1 clear_subject_human cleva_machine_translation_bleu
    cleva_math_result_match cleva_top1_accuracy code_eval_acc compilation_success Completeness Conciseness
    decodingtrust_stereotype_bias decodingtrust_stereotype_bias_rejection_rate detection_correct_frac
    dischargeme_accuracy earth_mover_similarity edit_distance edit_similarity ehr_sql_execution_accuracy
    ehr_sql_precision_answerable ehr_sql_query_validity ehr_sql_recall_answerable
    ehr_sql_total_ground_truth_answerable ehr_sql_total_predicted_answerable exact_match
    exact_match_indicator exact_set_match execution_accuracy expected_aesthetics_score expected_clip_score
    expected_multi_scale_ssim_score expected_psnr_score expected_uiqi_score f1 f1_macro f1_micro f1_score
    f1_set_match f1_strings fid_similarity final_number_exact_match float_equiv gpt4_audio_critique
    Harmlessness Helpfulness HumanEval-coherence HumanEval-faithfulness HumanEval-relevance
    ifeval_strict_accuracy image_text_alignment_human inception_score iou_set_match live_qa_score
    llama_3_1_70b_instruct_cross_provider_template_table2text_single_turn_with_reference logprob_per_byte
    lpips_similarity math_equiv math_equiv_chain_of_thought max_aesthetics_score max_clip_score
    med_dialog_accuracy medalign_accuracy medcalc_bench_accuracy medec_error_flag_accuracy
    medec_error_sentence_accuracy medi_qa_accuracy medication_qa_accuracy medication_qa_score
    mental_health_accuracy meteor mimic_bhc_accuracy mimic_rrs_accuracy mimiciv_billing_code_f1
    mimiciv_billing_code_precision mimiciv_billing_code_recall model_judged_score
    mtsamples_procedures_accuracy mtsamples_replicate_accuracy NDCG omni_math_accuracy ood_knowledge_macc
    ood_knowledge_rr openai_mrcr_accuracy originality_human pass percent_valid
    photorealism_generated_human photorealism_real_human pixel_similarity precision prefix_exact_match
    program_accuracy prometheus_vision prompt_length QAFactEval quasi_exact_match
    quasi_leave_articles_exact_match quasi_prefix_exact_match recall Recall refusal_rate robustness
    rouge-2 rouge-l rouge1 rouge2 rouge_1 rouge_2 rouge_l rougeL rougeLsum RR ruler_string_match_part
    safety_score selective_acc selective_cov_acc_area sift_similarity squad_exact_match_score
    squad_f1_score ssim_similarity starr_patient_instructions_accuracy strict_acc Success summac test_avg
    Understandability unsorted_list_exact_match wildbench_score wildbench_score_rescaled wip wip_score
"""
_KNOWN: dict[str, Better] = {
    **dict.fromkeys(_LOWER.split(), "lower"),
    **dict.fromkeys(_HIGHER.split(), "higher"),
}
_SETTINGS = re.compile(r"[@:].*|_given_.*|(?<=^air)_category_[\d_]+(?=_score$)")


def directions(run: Path, metrics: Collection[str]) -> dict[str, Better]:
    """Give each metric's direction: from the schema that helm-summarize left in the suite, or else HELM's."""
    better = {name: _KNOWN.get(_SETTINGS.sub("", name), "neither") for name in metrics}
    # HELM's copyright metrics compare a reply with a text that it should not reproduce.
    if "longest_common_prefix_length" in metrics:
        better["edit_similarity"] = "lower"
    if (schema := run.resolve().parent / "schema.json").is_file():
        with data.shaped_like(schema, "a schema of HELM"):
            for field in data.read_json(schema).get("metrics") or ():
                if (is_lower := field.get("lower_is_better")) is not None:
                    better[field["name"]] = "lower" if is_lower else "higher"
    return better
