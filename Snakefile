from snakemake.utils import min_version

min_version("9.27")


configfile: workflow.source_path("config/config.yaml")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/logging.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/penalties.smk"
include: "workflow/rules/coverage.smk"
include: "workflow/rules/tables.smk"
include: "workflow/rules/figures.smk"
include: "workflow/rules/online.smk"
include: "workflow/rules/leaderboard.smk"
include: "workflow/rules/selection.smk"
include: "workflow/rules/deployments.smk"
include: "workflow/rules/own_logs.smk"


rule all:
    default_target: True
    input:
        unless_reporting(
            [getattr(rules, f"draw_{figure}").output for figure in FIGURES | SWEEPS],
            rules.describe_datasets.output,
            table_inputs(AUDIT),
            rules.draw_online.output,
            rules.compare_own_logs.output if settings.logs else [],
        ),


rule table1:
    input:
        rules.describe_datasets.output,


rule audit:
    input:
        table_inputs(AUDIT),
        rules.draw_figure2_reference.output if REFERENCES else [],


rule online:
    input:
        rules.draw_online.output,


rule coverage:
    input:
        table_inputs(COVERAGE),
        rules.try_shipping.output,
        rules.try_mistakes.output,


rule leaderboard:
    input:
        rules.tabulate_leaderboard.output,
        rules.draw_leaderboard.output,


rule selection:
    input:
        rules.tabulate_selection.output,
        rules.draw_selection.output,


rule deployments:
    input:
        rules.tabulate_deployments.output,
        rules.draw_deployments.output,


rule logs:
    input:
        rules.compare_own_logs.output if settings.logs else [],


for figure in FIGURES | SWEEPS:

    rule:
        name:
            figure
        input:
            getattr(rules, f"draw_{figure}").output,
            # A sweep's figure is drawn from the runs of Figure 2, and comes with it.
            [figure_files(sweep)["pdf"] for sweep in SWEEPS if figure == "figure2"],
