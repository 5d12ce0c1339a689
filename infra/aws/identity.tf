# The pipelines and MLflow reach the bucket through pod identity, with no stored key. The USVs are
# outside AWS, so `hydrofleet setup --usvs-only` gives each an IAM user.
locals {
  bucket = aws_s3_bucket.this.arn
  workloads = {
    pipeline = {
      namespace = "kubeflow"
      account   = "hydrofleet-pipeline"
      reads     = ["store", "recordings"]
      writes    = ["store"]
    }
    mlflow = {
      namespace = "hydrofleet"
      account   = "mlflow"
      reads     = ["store/artifacts"]
      writes    = []
    }
  }
}

resource "aws_iam_role_policy" "bucket" {
  for_each = local.workloads
  role     = aws_iam_role.this[each.key].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      # With a limit on its prefix, S3 could answer "forbidden" for an object that is only missing.
      [{ Effect = "Allow", Action = ["s3:ListBucket"], Resource = local.bucket }],
      [for prefix in each.value.reads : {
        Effect   = "Allow"
        Action   = ["s3:GetObject"]
        Resource = "${local.bucket}/${prefix}/*"
      }],
      [for prefix in each.value.writes : {
        Effect   = "Allow"
        Action   = ["s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
        Resource = "${local.bucket}/${prefix}/*"
      }],
    )
  })
}

resource "aws_eks_pod_identity_association" "bucket" {
  for_each        = local.workloads
  cluster_name    = aws_eks_cluster.this.name
  namespace       = each.value.namespace
  service_account = each.value.account
  role_arn        = aws_iam_role.this[each.key].arn
}
