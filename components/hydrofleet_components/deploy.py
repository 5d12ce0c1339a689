from hydrofleet_components.definition import component


@component
def deploy(fleet: str) -> None:
    """Deploys the champion to every USV in the fleet file."""
    from hydrofleet_components.hints import without_hint
    from hydrofleet_components.runtime import task
    from hydrofleet_serving.deployment.releases import deploy_champion

    with task("deploy"):
        deploy_champion(without_hint(fleet))
