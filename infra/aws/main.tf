terraform {
  required_version = ">= 1.8"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

provider "aws" {
  region = var.region
}

output "connect" {
  value = "aws eks update-kubeconfig --region ${var.region} --name ${aws_eks_cluster.this.name}"
}

output "store" {
  value = "s3://${aws_s3_bucket.this.bucket}/store"
}

output "recordings" {
  value = "s3://${aws_s3_bucket.this.bucket}/recordings"
}

output "addresses" {
  description = "The contents of k8s/overlays/aws/addresses.env."
  value       = <<-END
    HYDROFLEET_STORE=s3://${aws_s3_bucket.this.bucket}/store
    AWS_DEFAULT_REGION=${var.region}
  END
}
