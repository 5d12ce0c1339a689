locals {
  roles = {
    cluster = { service = "eks", policies = ["AmazonEKSClusterPolicy"] }
    nodes   = { service = "ec2", policies = ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"] }
    volumes = { service = "pods.eks", policies = ["service-role/AmazonEBSCSIDriverPolicy"] }
    # identity.tf gives these two their rights.
    pipeline = { service = "pods.eks", policies = [] }
    mlflow   = { service = "pods.eks", policies = [] }
  }
  pools = {
    cpu = { instance = "m7i.2xlarge", image = "AL2023_x86_64_STANDARD", nodes = 2 }
    gpu = { instance = var.gpu_instance, image = "AL2023_x86_64_NVIDIA", nodes = var.gpu_nodes }
  }
}

resource "aws_iam_role" "this" {
  for_each = local.roles
  name     = "${var.name}-${each.key}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = ["sts:AssumeRole", "sts:TagSession"]
      Principal = { Service = "${each.value.service}.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "this" {
  for_each   = merge([for role, own in local.roles : { for policy in own.policies : policy => role }]...)
  role       = aws_iam_role.this[each.value].name
  policy_arn = "arn:aws:iam::aws:policy/${each.key}"
}

resource "aws_eks_cluster" "this" {
  name     = var.name
  version  = var.kubernetes_version
  role_arn = aws_iam_role.this["cluster"].arn

  access_config {
    authentication_mode                         = "API"
    bootstrap_cluster_creator_admin_permissions = true
  }

  vpc_config {
    subnet_ids              = aws_route_table_association.nodes[*].subnet_id
    endpoint_private_access = true
    public_access_cidrs     = var.operator_cidrs
  }

  depends_on = [aws_iam_role_policy_attachment.this]
}

resource "aws_eks_node_group" "this" {
  for_each        = local.pools
  cluster_name    = aws_eks_cluster.this.name
  version         = aws_eks_cluster.this.version
  node_group_name = each.key
  node_role_arn   = aws_iam_role.this["nodes"].arn
  subnet_ids      = aws_subnet.nodes[*].id
  instance_types  = [each.value.instance]
  ami_type        = each.value.image
  disk_size       = 200
  labels          = { "hydrofleet.io/pool" = each.key }

  scaling_config {
    min_size     = 0
    desired_size = each.value.nodes
    max_size     = max(1, each.value.nodes)
  }

  dynamic "taint" {
    for_each = each.key == "gpu" ? ["nvidia.com/gpu"] : []
    content {
      key    = taint.value
      effect = "NO_SCHEDULE"
    }
  }
}

# Without this, EKS ignores network policies.
resource "aws_eks_addon" "network" {
  cluster_name                = aws_eks_cluster.this.name
  addon_name                  = "vpc-cni"
  configuration_values        = jsonencode({ enableNetworkPolicy = "true" })
  resolve_conflicts_on_create = "OVERWRITE"
}

resource "aws_eks_addon" "identity" {
  cluster_name = aws_eks_cluster.this.name
  addon_name   = "eks-pod-identity-agent"
}

resource "aws_eks_addon" "volumes" {
  cluster_name         = aws_eks_cluster.this.name
  addon_name           = "aws-ebs-csi-driver"
  configuration_values = jsonencode({ defaultStorageClass = { enabled = true } })

  pod_identity_association {
    role_arn        = aws_iam_role.this["volumes"].arn
    service_account = "ebs-csi-controller-sa"
  }

  depends_on = [aws_eks_node_group.this, aws_eks_addon.identity]
}
