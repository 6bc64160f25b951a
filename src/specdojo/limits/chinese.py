"""The phrases with which z.ai, Kimi, MiniMax and Qwen report limits in Chinese."""

import re

_NEAR = r"[^,。;\"]{0,10}?"
_LIMIT = r"(?:上限|限额|额度|配额|限制)"
_PHRASES = [
    (re.compile(phrase), english)
    for phrase, english in [
        (r"[在于] ?(\d[\d :T/+-]{3,30}Z?) ?后?(?:重置|恢复)", r". resets at \1. "),
        (r"(\d+) ?秒后", r". retry in \1 seconds. "),
        (r"(\d+) ?分钟后", r". retry in \1 minutes. "),
        (r"请(?!求)[^,。;\"]{0,100}", ". "),  # "Please ...": advice
        (rf"([1-5]) ?个?小时{_NEAR}{_LIMIT}", r". \1 hour limit reached. "),
        (rf"(?:[每本][周月]|7 ?天){_NEAR}{_LIMIT}", ". weekly/monthly limit reached. "),
        (rf"[每今当][日天]{_NEAR}{_LIMIT}", ". daily limit reached. "),
        (r"余额不足|欠费|套餐已[到过]期|无可用资源包", ". insufficient balance. "),
        (r"(?:并发数?|频率)过高|过于频繁|请求过多|速率限制", ". too many requests. "),
        (r"访问量过大|负载(?:已饱和|[较过]高)|(?:服务器?|系统)繁忙", ". overloaded. "),
        (rf"(?:使用|用量)上限|{_LIMIT}已?(?:用尽|耗尽|用完|不足)", ". usage limit reached. "),
        (r"。", ". "),
    ]
]


def in_english(text: str) -> str:
    """Plain `text` with those phrases in English, so that one grammar reads both languages."""
    if not text.isascii():
        for phrase, english in _PHRASES:
            text = phrase.sub(english, text)
    return text
