"""Randomly initialised checkpoints, small enough to make in a test."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

TEXT = (
    "Question: the patient has a fever and a cough. What is the dose? Answer: five mg daily, or none at all."
)
TEMPLATE = (
    "<s>{% for message in messages %}"
    "{% if message.role == 'tool' %}{{ raise_exception(message.content) }}{% endif %}"
    "{{ message.role }}: {{ message.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)
VOCABULARY, CONTEXT = 300, 512
# Weights this large make attention sharp, so that a wrong mask or position shows.
_SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "max_position_embeddings": CONTEXT,
    "initializer_range": 0.3,
    "vocab_size": VOCABULARY,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 2,
}
_GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
_MIXED = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
_OWN = {
    "gpt2": {},
    "gpt_neox": {},
    "bloom": {},
    "bert": {},
    # Its queries grow with the position, beyond the original context.
    "ministral3": _GROUPED
    | {
        "rope_parameters": {"rope_type": "yarn", "rope_theta": 1e4, "factor": 32.0}
        | {"original_max_position_embeddings": 16, "llama_4_scaling_beta": 0.1}
    },
    "mamba": {"state_size": 4},
    "t5": {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 2, "decoder_start_token_id": 2},
    "mistral": _GROUPED | {"sliding_window": 6},
    "mixtral": _GROUPED | {"sliding_window": 6, "num_local_experts": 3},
    "phi3": _GROUPED | {"sliding_window": 6},
    "gemma3_text": _GROUPED | _MIXED,
    **dict.fromkeys(("qwen2", "qwen3", "smollm3"), _GROUPED | _MIXED | {"use_sliding_window": True}),
    "qwen3_moe": _GROUPED
    | {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    | {"sliding_window": 6, "use_sliding_window": True},
}
_VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
_VISION |= {"image_size": 8, "patch_size": 4}
# For a model that also reads images: the family of its text model, and its other settings.
_WRAPPED = {
    "gemma3": ("gemma3_text", {"vision_config": _VISION, "mm_tokens_per_image": 4, "initializer_range": 0.3}),
    "mistral3": ("ministral3", {"vision_config": _VISION | {"model_type": "pixtral", "head_dim": 4}}),
}


def save_tokenizer(folder, single="<s> $A", template=TEMPLATE):
    inner = Tokenizer(models.BPE())
    inner.pre_tokenizer, inner.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<s>", "</s>", "<pad>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    inner.train_from_iterator([TEXT], trainer)
    inner.post_processor = processors.TemplateProcessing(
        single=single, pair="<s> $A </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", eos_token="</s>", pad_token="<pad>", chat_template=template
    ).save_pretrained(folder)


def save_model(folder, family="llama", *, seed=0, kind=transformers.AutoModelForCausalLM, **settings):
    torch.manual_seed(seed)
    inner, images = _WRAPPED.get(family, (family, None))
    config = transformers.AutoConfig.for_model(inner, **_SIZES | _OWN.get(inner, _GROUPED) | settings)
    if images:
        config = transformers.AutoConfig.for_model(family, text_config=config.to_dict(), **images)
        kind = transformers.AutoModelForImageTextToText
    kind = transformers.AutoModelForSeq2SeqLM if family == "t5" else kind
    kind.from_config(config).save_pretrained(folder)
    save_tokenizer(folder, "$A </s>" if family == "t5" else "<s> $A")
    return folder
