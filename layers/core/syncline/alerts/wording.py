"""Everything that a message says, in Chinese and in English."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from syncline.domain.alerts import Problem


class Phrases(NamedTuple):
    what: str
    step: str


@dataclass(frozen=True)
class Wording:
    labels: Mapping[str, str]
    problems: Mapping[str, Phrases]  # by kind and topic, or else by kind alone
    # A language that has these leaves out the English sentences of `status`.
    translations: Sequence[tuple[str, str]] = ()

    def about(self, problem: Problem) -> Phrases:
        return self.problems.get(_name(problem)) or self.problems[problem.kind]

    def cause(self, problem: Problem) -> str:
        """The line that says why. Another system's own words are never translated."""
        if self.translations and problem.topic != "jobs" and _name(problem) in self.problems:
            return ""
        return self.translate(problem.text)

    def translate(self, text: str) -> str:
        """Translate the sentences that syncline itself puts into a job's error."""
        for pattern, replacement in self.translations:
            text = re.sub(pattern, replacement, text)
        return text


def _name(problem: Problem) -> str:
    return f"{problem.kind} {problem.topic}"


_RUN = "Run {command}"
_READ_LOGS = "Run {command}, and the saved query `errors` in CloudWatch Logs Insights"
_ENGLISH = Wording(
    labels={
        "new": "[New] {subject}: {what}",
        "reminder": "[Reminder] {subject}: {what}",
        "missed": "[Already over] {subject}: {what}",
        "recovered": "[Recovered] {subject} (was: {what})",
        "cause": "Cause: ",
        "error": "Error: ",
        "values": "Values: ",
        "numbers": "Documents: ",
        "next": "Next: ",
        "since": "First seen {began} (UTC+8)",
        "period": "First seen {began}, gone by {ended} (UTC+8)",
        "comma": ", ",
        "more": "{count} more will follow.",
        "withheld": "The robot refused the details. See `syncline status`.",
        "test": "This is a test. Alerts will arrive in this group.",
    },
    problems={
        "failed jobs": Phrases("{count} job(s) failed", "Fix the cause, then run {command}"),
        "blocked jobs": Phrases(
            "{count} job(s) blocked",
            "Supply what they wait for, and they go by themselves. To list them, run {command}",
        ),
        "unknown jobs": Phrases(
            "{count} job(s) may or may not be in the target",
            "Look for each in the target, then `resolve` it. To list them, run {command}",
        ),
        "orphaned jobs": Phrases(
            "{count} delivered job(s) no longer match a record",
            "Check each in the target, then `skip` or `resend` it. To list them, run {command}",
        ),
        "failed trace": Phrases("lines may be in two documents", _RUN),
        "failed": Phrases("hook work failed", "Fix the cause, then run {command}"),
        "held": Phrases("stopped until a person decides", "If this is intended, run {command}"),
        "unproved": Phrases("records may be missing", _RUN),
        "behind": Phrases("behind its schedule", _RUN),
        "robot": Phrases(
            "this chat robot takes no messages, and its alerts are waiting",
            "Check its url, secret and security settings, then run {command}",
        ),
        "alarm": Phrases("a CloudWatch alarm is ringing", _RUN),
        "alarm stopped": Phrases(
            "the schedule or the health check has stopped, so other alerts may not come",
            "Check that the stack's EventBridge rules are enabled, then run {command}",
        ),
        "alarm errors": Phrases("a function has errors, timeouts or too little memory", _READ_LOGS),
        "alarm api-errors": Phrases("the read API has errors", _READ_LOGS),
        "alarm throttled": Phrases(
            "Lambda throttles the stack, so runs start late",
            "Raise the account's quota of concurrent executions, then run {command}",
        ),
    },
)

_ZH_RUN = "运行 {command}"
_ZH_FIX = "排除原因后运行 {command}"
_ZH_READ_LOGS = "运行 {command}，并在 CloudWatch 日志中执行已保存的查询 errors"
_CHINESE = Wording(
    labels={
        "new": "【新问题】{subject}：{what}",
        "reminder": "【仍未解决】{subject}：{what}",
        "missed": "【已结束，补发】{subject}：{what}",
        "recovered": "【已恢复】{subject}（此前：{what}）",
        "cause": "原因：",
        "error": "原始错误：",
        "values": "涉及：",
        "numbers": "单号：",
        "next": "下一步：",
        "since": "发现于 {began}（北京时间）",
        "period": "发现于 {began}，结束于 {ended}（北京时间）",
        "comma": "、",
        "more": "还有 {count} 项，随后发送。",
        "withheld": "机器人拒收了详情，请运行 syncline status 查看。",
        "test": "这是一条测试消息。告警将发送到本群。",
    },
    problems={
        "failed jobs": Phrases("{count} 个任务失败", _ZH_FIX),
        "blocked jobs": Phrases(
            "{count} 个任务因缺少数据而等待", "补齐所缺的数据后会自动发送。查看清单：{command}"
        ),
        "unknown jobs": Phrases(
            "{count} 个任务无法确定是否已写入目标系统",
            "到目标系统逐一核对，再用 resolve 登记结果。查看清单：{command}",
        ),
        "orphaned jobs": Phrases(
            "{count} 张已送达的单据不再有对应的源记录",
            "到目标系统处理这些单据，再用 skip 或 resend 了结。查看清单：{command}",
        ),
        "failed": Phrases("有工作执行失败", _ZH_FIX),
        "failed trace": Phrases("明细行可能同时存在于两张单据中", "运行 {command} 查看原因"),
        "failed retry": Phrases("钩子任务执行失败", "用 runs 查看错误，修正钩子后运行 {command}"),
        "held": Phrases("已拦截，等待人工确认", "确认无误后运行 {command}"),
        "held resume": Phrases("已自动暂停", "用 status 查看原因，排除后运行 {command}"),
        "held rebind": Phrases("上一条命令被中断，完成前无法运行", _ZH_RUN),
        "held rename": Phrases(
            "疑似由另一个策略改名或复制而来，或改名尚未完成；为避免重复发送，已被拦截",
            "用 status 查看详情；如果是改名，运行 {command}",
        ),
        "held reconcile": Phrases(
            "对账将删除或回退较多记录，或无法确认删除，已被拦截",
            "用 status 查看详情，核实源系统后运行 {command}",
        ),
        "held deliver": Phrases(
            "将更新大量已送达的单据，已被拦截", "用 preview 抽查，确认无误后运行 {command}"
        ),
        "unproved": Phrases("可能有记录遗漏", _ZH_RUN),
        "unproved probe": Phrases("无法证实已读全源系统的记录，可能有遗漏", _ZH_RUN),
        "behind": Phrases("进度落后", _ZH_RUN),
        "behind pull": Phrases("拉取未能按时完成", "检查源系统，然后运行 {command}"),
        "behind reconcile": Phrases("对账未能按时完成，删除无法同步", _ZH_FIX),
        "behind generate": Phrases("记录已变化，但未能生成任务", _ZH_FIX),
        "behind deliver": Phrases("任务迟迟未能发出", "检查目标系统，然后运行 {command}"),
        "behind probe": Phrases("定时拉取漏掉了记录，对账时才发现", _ZH_RUN),
        "behind status": Phrases("无法读取该策略的状态", _ZH_RUN),
        "behind rebind": Phrases(
            "源系统或目标系统的配置已改变，已停止",
            "如果仍是同一系统，运行 {command}；否则再加上 --fresh",
        ),
        "robot": Phrases(
            "该群机器人无法接收消息，发给它的告警正在排队",
            "检查它的地址、密钥和安全设置，然后运行 {command}",
        ),
        "alarm": Phrases("CloudWatch 告警已触发", _ZH_RUN),
        "alarm stopped": Phrases(
            "定时调度或健康检查已停止，其他告警可能发不出来",
            "确认 EventBridge 规则已启用，然后运行 {command}",
        ),
        "alarm errors": Phrases("有函数出错、超时或内存不足", _ZH_READ_LOGS),
        "alarm api-errors": Phrases("读取 API 出错", _ZH_READ_LOGS),
        "alarm throttled": Phrases(
            "Lambda 正在限流，运行被推迟", "提高账号的并发配额，然后运行 {command}"
        ),
    },
    translations=(
        (r"^Waiting for a row from `…` in (.+\.csv)\.", r"对照表 \1 缺少编码"),
        (r"^Waiting for the record of (\S+) with (\S+) ….*", r"等待 \1 中的记录（按 \2 查找）"),
        (r"^Waiting for (\S+) to deliver .*", r"等待 \1 先送达相关单据"),
        (r"^Waiting for `requires` to give a value: ", "等待 requires 条件满足："),
        (r"^The lookup is ambiguous: \S+ records of (\S+) .*", r"在 \1 中查到多条记录，无法确定"),
        (
            r"^It was created at .*",
            "记录早于 start，可能已在目标系统中；用 resend 发送，或用 skip 放弃",
        ),
        (r"^It replaces .*", "它替代了一张已取消的单据；先处理原单据，再用 resend 发送"),
        (r"^At least \S+ of its rows .*", "部分明细早于 start，尚未读取；先运行 backfill"),
        (r"^Could not check whether .*? was cancelled: ", "无法确认单据是否已取消："),
        (r"^Its record is deleted.*", "源记录已删除、已取消，或不再满足 where"),
        (r"^Its record does not pass `when`\.", "源记录不再满足 when"),
        (r"^The source has cancelled it\.", "源系统已取消该单据"),
        (r"^The number that `find` asks for has changed.*", "单据发送后，单号已改变"),
        (
            r"^It is not known whether the target saved this document \((.*?)\), and .*",
            r"发送后没有得到明确响应：\1",
        ),
        (r"the run died during the send", "发送过程中运行被中断"),
        (r"(\S+) did not answer (.+?): ", r"\1 没有响应 \2："),
        (r"^The hook (\S+) raised ", r"钩子 \1 出错："),
        (r"^No reason was given\.", "对方没有给出原因"),
    ),
)

WORDINGS = {"en": _ENGLISH, "zh": _CHINESE}
