from hydrofleet_components.definition import component


@component
def mark_trained(new_data: str, outcome: str) -> None:
    """Records that this data has been trained on, so that the next scheduled run can end early."""
    from hydrofleet.steps import new_data as step
    from hydrofleet_components.runtime import task

    with task("mark trained"):
        step.mark_trained(new_data, outcome)
